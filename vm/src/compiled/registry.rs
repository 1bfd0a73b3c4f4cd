//! The compiled code of a runtime, from its installation until no frame refers to it.

use std::any::Any;

use foldhash::{HashMap, HashSet};

use super::{Site, Watch};
use crate::Context;
use crate::heap::Gc;
use crate::object::{Proto, ShapeId, Value};

/// The identifier of a [`Code`]. It is reused once the code is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeId(pub u32);

/// One compiled function or loop.
pub struct Code {
    pub proto: Gc<Proto>,
    /// The back edge of the loop that it is entered at, or `None` for the function's own entry.
    pub loop_pc: Option<u32>,
    pub entry: usize,
    pub sites: Vec<u32>,
    /// The objects whose addresses it holds. It is invalid once one of them is dead.
    pub objects: Vec<Value>,
    /// Strings that the compiler made, which it keeps alive.
    pub kept: Vec<Value>,
    pub shapes: Vec<ShapeId>,
    /// The bytes that it takes, records included.
    pub size: usize,
    /// What the compiler keeps with it, its memory above all.
    pub private: Box<dyn Any>,
}

struct Installed {
    code: Code,
    is_valid: bool,
    /// A major collection has found a frame of it.
    has_frame: bool,
    /// Its return addresses may be on the native stack though no frame refers to it.
    is_pinned: bool,
}

/// See the module.
#[derive(Default)]
pub struct Compiled {
    sites: Vec<Option<Site>>,
    /// For each site, where its code carries on with a call's results: 0 if it is no call, or the code is invalid.
    resume_points: Vec<usize>,
    /// The start of that list, for stubs.
    pub resume_start: *const usize,
    free_sites: Vec<u32>,
    codes: Vec<Option<Installed>>,
    free_codes: Vec<CodeId>,
    /// The valid code of each prototype, by the loop that it is entered at.
    current: HashMap<(Gc<Proto>, Option<u32>), CodeId>,
    pub(super) watchers: HashMap<Watch, Vec<CodeId>>,
    /// The assumptions that have failed, and should not be made again.
    pub(super) broken: HashSet<Watch>,
    pub(super) scanned: Vec<Value>,
    /// How much code a broken assumption has invalidated, by [`Watch::reason`].
    pub invalidations: std::collections::BTreeMap<&'static str, u64>,
}

impl Compiled {
    #[inline(always)]
    pub fn site(&self, site: u32) -> &Site {
        self.sites[site as usize].as_ref().expect("a site outlives its frames")
    }

    /// Where code carries on with the results of the call at a site, or 0 if it must not.
    #[inline(always)]
    pub fn resume_point(&self, site: u32) -> usize {
        self.resume_points[site as usize]
    }

    /// The number of a site that is yet to be described.
    pub fn reserve_site(&mut self) -> u32 {
        self.free_sites.pop().unwrap_or_else(|| {
            self.sites.push(None);
            self.resume_points.push(0);
            self.resume_start = self.resume_points.as_ptr();
            self.sites.len() as u32 - 1
        })
    }

    /// Gives back the numbers of sites that no code has.
    pub fn release_sites(&mut self, sites: &[u32]) {
        for &site in sites {
            self.sites[site as usize] = None;
        }
        self.free_sites.extend(sites);
    }

    pub fn describe_site(&mut self, number: u32, site: Site, resume: usize) {
        self.resume_points[number as usize] = resume;
        self.sites[number as usize] = Some(site);
    }

    /// The identifier that the next code to be installed will have.
    pub fn next_code(&self) -> CodeId {
        self.free_codes.last().copied().unwrap_or(CodeId(self.codes.len() as u32))
    }

    fn installed(&mut self, id: CodeId) -> &mut Installed {
        self.codes[id.0 as usize].as_mut().expect("code outlives its frames")
    }

    pub fn code(&mut self, id: CodeId) -> &mut Code {
        &mut self.installed(id).code
    }

    pub fn is_valid(&self, id: CodeId) -> bool {
        self.codes[id.0 as usize].as_ref().is_some_and(|installed| installed.is_valid)
    }

    /// The valid code of a function, or of one of its loops.
    pub fn find(&self, proto: Gc<Proto>, loop_pc: Option<u32>) -> Option<CodeId> {
        self.current.get(&(proto, loop_pc)).copied()
    }

    /// The bytes that all code takes.
    pub fn size(&self) -> usize {
        self.codes.iter().flatten().map(|installed| installed.code.size).sum()
    }

    pub(super) fn note_frame_of(&mut self, id: CodeId) {
        self.installed(id).has_frame = true;
    }

    pub(super) fn pin(&mut self, id: CodeId) {
        self.installed(id).is_pinned = true;
    }
}

impl Context {
    /// Puts code to use, until one of its `assumptions` fails. Its sites have been described.
    pub fn install_code(&mut self, code: Code, assumptions: impl IntoIterator<Item = Watch>) -> CodeId {
        let id = self.compiled.next_code();
        if let Some(old) = self.compiled.find(code.proto, code.loop_pc) {
            self.invalidate(old);
        }
        self.compiled.current.insert((code.proto, code.loop_pc), id);
        self.shade(code.proto.into());
        code.objects.iter().chain(&code.kept).for_each(|&object| self.shade(object));
        self.charge(code.size);
        if code.loop_pc.is_none() {
            code.proto.entry.set(code.entry);
            code.proto.is_compiled.set(true);
            code.proto.refresh_plain();
        }
        let installed = Some(Installed { code, is_valid: true, has_frame: false, is_pinned: false });
        match self.compiled.free_codes.pop() {
            Some(_) => self.compiled.codes[id.0 as usize] = installed,
            None => self.compiled.codes.push(installed),
        }
        assumptions.into_iter().for_each(|watch| self.watch(watch, id));
        id
    }

    /// Stops using code, and says whether it was in use. Each of its frames is rewritten when it is returned to.
    pub fn invalidate(&mut self, id: CodeId) -> bool {
        let Compiled { codes, resume_points, current, .. } = &mut self.compiled;
        let Some(Installed { code, is_valid: is_valid @ true, .. }) = &mut codes[id.0 as usize] else { return false };
        *is_valid = false;
        current.remove(&(code.proto, code.loop_pc));
        for &site in &code.sites {
            resume_points[site as usize] = 0;
        }
        let proto = code.proto;
        match code.loop_pc {
            Some(pc) => proto.ops()[pc as usize].aux.set(self.jit.loop_heat),
            None => {
                proto.entry.set(self.jit.interpreter_entry);
                proto.is_compiled.set(false);
                proto.heat.set(self.jit.call_heat);
                proto.refresh_plain();
            }
        }
        self.pending.is_stale |= self.depth > 0;
        true
    }

    /// Stops using all code.
    pub fn invalidate_all(&mut self) {
        for index in 0..self.compiled.codes.len() {
            self.invalidate(CodeId(index as u32));
        }
    }

    /// Stops using all code because the program has changed. Its assumptions do not count as broken.
    pub(crate) fn start_over(&mut self) {
        self.invalidate_all();
        self.compiled.watchers.clear();
        self.with_compiler(|compiler, context| compiler.start_over(context));
    }

    /// Stops using the loops of superseded functions.
    pub(crate) fn invalidate_superseded(&mut self) {
        let superseded = self.compiled.current.iter().filter(|((proto, _), _)| proto.is_superseded.get());
        for id in superseded.map(|(_, &id)| id).collect::<Vec<_>>() {
            self.invalidate(id);
        }
    }

    /// Near the end of a major collection: invalidates the code that refers to dead objects, and frees what is unused.
    pub(crate) fn sweep_code(&mut self) {
        for index in 0..self.compiled.codes.len() {
            let id = CodeId(index as u32);
            let Some(Installed { code, .. }) = &self.compiled.codes[index] else { continue };
            // Even dead code may have given its shapes to a table that was scanned before.
            for &shape in &code.shapes {
                self.shapes.mark(shape);
            }
            for string in code.kept.iter().filter_map(|string| string.as_string()) {
                for address in string.shared_buffer().into_iter().chain([string.address()]) {
                    self.heap.mark(address);
                }
            }
            let is_dead = |&object: &Value| !self.is_marked(object);
            if (is_dead(&code.proto.into()) || code.objects.iter().any(is_dead)) && self.invalidate(id) {
                *self.compiled.invalidations.entry("an object was collected").or_default() += 1;
            }
            let has_native_frames = self.depth > 1 || self.pending.is_stale;
            let installed = self.compiled.installed(id);
            installed.is_pinned &= has_native_frames;
            if !(std::mem::take(&mut installed.has_frame) || installed.is_valid || installed.is_pinned)
                && let Some(Installed { code, .. }) = self.compiled.codes[index].take()
            {
                self.compiled.release_sites(&code.sites);
                self.compiled.free_codes.push(id);
                self.heap.refund(code.size);
            }
        }
        self.sweep_watches();
    }
}
