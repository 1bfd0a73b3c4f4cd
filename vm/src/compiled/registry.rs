//! The compiled code of a runtime, from its installation until no frame refers to it.

use std::any::Any;
use std::collections::BTreeMap;
use std::mem::offset_of;

use foldhash::{HashMap, HashSet};

use super::site::SavedRegisters;
use super::{Origins, Reader, Site, Watch};
use crate::heap::Gc;
use crate::object::{Proto, Resync, ShapeId, Slot, Value};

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
    /// How far a frame of it reaches.
    pub frame_bytes: usize,
    /// The objects whose addresses it holds. It is invalid once one of them is dead.
    pub objects: Vec<Value>,
    /// Strings and prepared patterns that the compiler made, which it keeps alive. They refer to no other object.
    pub kept: Vec<Value>,
    pub shapes: Vec<ShapeId>,
    pub origins: Option<Origins>,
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

/// How a function or a loop that has no code starts out.
pub struct Tiering {
    /// The entry of a function that has no compiled code.
    pub(crate) interpreter_entry: usize,
    /// The heat of a new prototype, and of a new loop.
    pub call_heat: i32,
    pub loop_heat: u16,
}

impl Default for Tiering {
    fn default() -> Self {
        Self { interpreter_entry: 0, call_heat: i32::MAX, loop_heat: u16::MAX }
    }
}

/// See the module.
#[derive(Default)]
#[repr(C)]
pub struct Compiled {
    /// It comes first, so that it lies just after the signal in the context.
    pub resync: Resync,
    pub tiering: Tiering,
    registers: SavedRegisters,
    sites: Vec<Option<Site>>,
    /// For each site, where its code carries on with a call's results: 0 if it is no call, or the code is invalid.
    resume_points: Vec<usize>,
    /// The start of that list, for stubs.
    resume_start: *const usize,
    free_sites: Vec<u32>,
    codes: Vec<Option<Installed>>,
    free_codes: Vec<CodeId>,
    /// The valid code of each prototype, by the loop that it is entered at.
    pub(super) current: HashMap<(Gc<Proto>, Option<u32>), CodeId>,
    pub(super) watchers: HashMap<Watch, Vec<CodeId>>,
    /// The assumptions that have failed, and should not be made again.
    pub(super) broken: HashSet<Watch>,
    /// Whether a reload is what ends assumptions, which is no sign that they would fail again.
    pub(crate) is_reloading: bool,
    invalidations: BTreeMap<&'static str, u64>,
    /// Whether a profile is running, and the bytes of all code that has ever had [`Origins`].
    pub(crate) wants_origins: bool,
    pub(super) marked_bytes: usize,
}

impl Compiled {
    pub const REGISTERS_OFFSET: usize = offset_of!(Self, registers);
    pub const RESUME_POINTS_OFFSET: usize = offset_of!(Self, resume_start);

    #[inline(always)]
    pub fn site(&self, site: u32) -> &Site {
        self.sites[site as usize].as_ref().expect("a site outlives its frames")
    }

    /// Where code carries on with the results of the call at a site, or 0 if it must not.
    #[inline(always)]
    pub(crate) fn resume_point(&self, site: u32) -> usize {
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

    /// Gives a reserved site its record.
    ///
    /// # Safety
    /// No frame stands at it yet, and `resume` is 0 or the address at which its code takes a call's results.
    pub unsafe fn describe_site(&mut self, number: u32, site: Site, resume: usize) {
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

    /// The record of installed code.
    ///
    /// # Safety
    /// If the code is invalid, its objects may have been freed and are not looked at. Only `private` is changed.
    pub unsafe fn code(&mut self, id: CodeId) -> &mut Code {
        &mut self.installed(id).code
    }

    /// The code that has this site.
    pub(crate) fn code_at(&self, site: u32) -> &Code {
        self.get(self.site(site).code).expect("code outlives its frames")
    }

    pub(crate) fn is_valid(&self, id: CodeId) -> bool {
        self.codes[id.0 as usize].as_ref().is_some_and(|installed| installed.is_valid)
    }

    /// The function that some code was compiled for, while the code is valid. A compiled frame's own function slot cannot say,
    /// since the closure may die once a tail call has been inlined.
    pub fn root_of(&self, id: CodeId) -> Option<Gc<Proto>> {
        self.get(id).filter(|_| self.is_valid(id)).map(|code| code.proto)
    }

    /// The valid code of a function, or of one of its loops.
    pub fn find(&self, proto: Gc<Proto>, loop_pc: Option<u32>) -> Option<CodeId> {
        self.current.get(&(proto, loop_pc)).copied()
    }

    /// The bytes that all code takes.
    pub fn size(&self) -> usize {
        self.codes.iter().flatten().map(|installed| installed.code.size).sum()
    }

    /// How much code has been invalidated, by the reason.
    pub fn invalidations(&self) -> &BTreeMap<&'static str, u64> {
        &self.invalidations
    }

    pub(crate) fn count_invalidation(&mut self, reason: &'static str) {
        *self.invalidations.entry(reason).or_default() += 1;
    }

    /// Reads the frame whose first register is at `frame`, and which stands at `site`.
    pub(crate) fn reader(&self, frame: *const Slot, site: u32) -> Reader<'_> {
        Reader { site: self.site(site), frame, registers: &self.registers }
    }

    pub(crate) fn note_frame_of(&mut self, id: CodeId) {
        self.installed(id).has_frame = true;
    }

    pub(crate) fn pin(&mut self, id: CodeId) {
        self.installed(id).is_pinned = true;
    }

    /// Every identifier that code may have.
    pub(crate) fn ids(&self) -> impl Iterator<Item = CodeId> + use<> {
        (0..self.codes.len() as u32).map(CodeId)
    }

    pub(crate) fn get(&self, id: CodeId) -> Option<&Code> {
        Some(&self.codes[id.0 as usize].as_ref()?.code)
    }

    pub(crate) fn valid_code(&self) -> impl Iterator<Item = &Code> {
        self.codes.iter().flatten().filter(|installed| installed.is_valid).map(|installed| &installed.code)
    }

    /// Adds valid code, where its function or loop has none.
    pub(crate) fn install(&mut self, code: Code) -> CodeId {
        let id = self.next_code();
        self.marked_bytes = self.marked_bytes.wrapping_add(code.origins.as_ref().map_or(0, |origins| origins.length));
        self.current.insert((code.proto, code.loop_pc), id);
        let installed = Some(Installed { code, is_valid: true, has_frame: false, is_pinned: false });
        match self.free_codes.pop() {
            Some(_) => self.codes[id.0 as usize] = installed,
            None => self.codes.push(installed),
        }
        id
    }

    /// Makes code invalid if it is valid, and then gives the function and the loop that it was for.
    pub(crate) fn withdraw(&mut self, id: CodeId) -> Option<(Gc<Proto>, Option<u32>)> {
        let Installed { code, is_valid, .. } = self.codes[id.0 as usize].as_mut().filter(|it| it.is_valid)?;
        *is_valid = false;
        self.current.remove(&(code.proto, code.loop_pc));
        for &site in &code.sites {
            self.resume_points[site as usize] = 0;
        }
        Some((code.proto, code.loop_pc))
    }

    /// Takes out code that is invalid, if the major collection that is ending found no frame of it.
    pub(crate) fn free_if_unused(&mut self, id: CodeId, has_native_frames: bool) -> Option<Code> {
        let installed = self.installed(id);
        installed.is_pinned &= has_native_frames;
        if std::mem::take(&mut installed.has_frame) || installed.is_valid || installed.is_pinned {
            return None;
        }
        let code = self.codes[id.0 as usize].take()?.code;
        self.release_sites(&code.sites);
        self.free_codes.push(id);
        Some(code)
    }
}
