//! Counting the exits of one piece of code, to know when it is worth compiling again.

use crate::ir::Reason;

/// Exits that any code is allowed, and the bytes of code that earn one more: a compilation costs about that many.
const FREE_EXITS: u32 = 12;
const BYTES_PER_EXIT: usize = 64;

struct Exit {
    site: u32,
    reason: Reason,
    count: u32,
}

/// See the module.
pub struct Exits {
    /// Sorted by site.
    exits: Vec<Exit>,
    total: u32,
    allowed: u32,
}

impl Exits {
    pub fn new(sites: impl Iterator<Item = (u32, Reason)>, code_bytes: usize, allowed: Option<u32>) -> Self {
        let mut exits: Vec<Exit> =
            sites.filter(|site| site.1 != Reason::Call).map(|(site, reason)| Exit { site, reason, count: 0 }).collect();
        exits.sort_unstable_by_key(|exit| exit.site);
        Self { exits, total: 0, allowed: allowed.unwrap_or(FREE_EXITS + (code_bytes / BYTES_PER_EXIT) as u32) }
    }

    /// Counts an exit. Gives its reason, and whether the code is to be given up.
    pub fn count(&mut self, site: u32) -> (Reason, bool) {
        let index = self.exits.partition_point(|exit| exit.site < site);
        let exit = &mut self.exits[index];
        // A poll is nobody's fault.
        if exit.reason != Reason::Poll {
            exit.count += 1;
            self.total += 1;
        }
        let is_final =
            matches!(exit.reason, Reason::Unprofiled | Reason::VeryHot | Reason::SidePath) || exit.reason.is_of_entry();
        (exit.reason, is_final || self.total >= self.allowed)
    }

    /// The sites that had a real share in the exits.
    pub fn culprits(&self) -> Vec<(u32, Reason)> {
        let most = self.exits.iter().map(|exit| exit.count).max().unwrap_or(0);
        self.exits.iter().filter(|exit| exit.count * 4 > most).map(|exit| (exit.site, exit.reason)).collect()
    }
}
