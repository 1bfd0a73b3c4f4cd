//! One compilation, from a request to installed code.

use perilune_vm::Context;
use perilune_vm::compiled::{Code, CodeId, Site};
use perilune_vm::exec::Trampoline;
use perilune_vm::runtime::MAX_FRAME_BYTES;

use crate::build::{Dependencies, Request, build};
use crate::exits::Exits;
use crate::memory::{Arena, Piece, Shortage};
use crate::report::{CompiledUnit, Reporter, Stage};
use crate::tuning::Tuning;
use crate::x64::{self, Emitted, Stubs};
use crate::{passes, regalloc};

/// Why there is no code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    TooLarge,
    Memory(Shortage),
    Panicked,
}

impl Refusal {
    pub fn describe(self) -> &'static str {
        match self {
            Self::TooLarge => "a function was too large to compile",
            Self::Memory(Shortage::NoRoom) => "there was no room for more code",
            Self::Memory(Shortage::Forbidden) => "the system refused executable memory",
            Self::Panicked => "the compiler panicked",
        }
    }
}

/// A runtime's code memory, with its stubs.
pub struct Machine {
    pub arena: Arena,
    stubs: Stubs,
}

/// What is kept with installed code.
pub struct Private {
    pub exits: Exits,
    _memory: Piece,
}

impl Machine {
    pub fn new(context: &mut Context, arena_bytes: usize) -> Result<Self, Refusal> {
        let (code, stubs) = Stubs::emit();
        let arena = Arena::new(code, arena_bytes).map_err(Refusal::Memory)?;
        // SAFETY: these are the two stubs, which live as long as the context has its compiler, and there is no code yet.
        unsafe {
            let trampoline = std::mem::transmute::<usize, Trampoline>(arena.stubs() + stubs.trampoline);
            context.set_stubs(trampoline, arena.stubs() + stubs.interpret);
        }
        Ok(Self { arena, stubs })
    }

    /// Compiles a function, or with `loop_pc` the loop that has that back edge.
    pub fn compile(
        &mut self,
        context: &mut Context,
        request: &Request,
        loop_pc: Option<u32>,
        tuning: Tuning,
        reporter: &mut Reporter,
    ) -> Result<CodeId, Refusal> {
        let proto = request.proto;
        let mut built = build(context, request).ok_or(Refusal::TooLarge)?;
        passes::run(&mut built.graph);
        built.graph.fails_guards = tuning.guard_period.is_some();
        let allocation = regalloc::allocate(&built.graph);
        let mut emitted =
            x64::emit(&built.graph, &allocation, proto, loop_pc.is_some(), &self.stubs, &mut context.objects.code);
        let sites: Vec<u32> = emitted.sites.iter().map(|site| site.number).collect();
        let memory = self.place(&mut emitted).inspect_err(|_| context.objects.code.release_sites(&sites))?;

        let line = request
            .loop_entry
            .as_ref()
            .and_then(|entry| proto.prototype.line_at(entry.0))
            .unwrap_or(proto.prototype.first_line);
        let chunk = String::from_utf8_lossy(&proto.prototype.source.short_name()).into_owned();
        let unit = CompiledUnit {
            chunk,
            line,
            is_loop: loop_pc.is_some(),
            inlined_calls: built.inlined_calls,
            code_bytes: emitted.bytes.len(),
        };
        reporter.dump(Stage::Ir, &unit, || built.graph.to_string());
        reporter.dump(Stage::Asm, &unit, || x64::disassemble(&emitted.bytes[..emitted.instructions]));
        reporter.note_compilation(unit, memory.address());

        let (id, entry) = (context.objects.code.next_code(), memory.address());
        let exits =
            Exits::new(emitted.sites.iter().map(|site| (site.number, site.reason)), emitted.bytes.len(), tuning.exits);
        // A rough figure for a site's share of its frame state.
        let size =
            memory.size() + emitted.sites.iter().map(|site| 160 + 2 * size_of_val(&*site.locations)).sum::<usize>();
        for site in emitted.sites {
            let x64::PendingSite { extent, catch, state, locations, .. } = site;
            let resume = site.resume.map_or(0, |offset| entry + offset);
            // SAFETY: the code is not installed yet, and the emitter gave the offset.
            unsafe {
                context.objects.code.describe_site(
                    site.number,
                    Site { extent, code: id, catch, state, locations },
                    resume,
                )
            };
        }
        let private = Box::new(Private { exits, _memory: memory });
        built.dependencies.commit(context);
        let Dependencies { assumptions, objects, kept, shapes, .. } = built.dependencies;
        let (objects, shapes) = (objects.into_values().collect(), shapes.into_iter().collect());
        let code = Code {
            proto,
            loop_pc,
            entry,
            sites,
            frame_bytes: emitted.frame_bytes,
            objects,
            kept,
            shapes,
            size,
            private,
        };
        // SAFETY: it was built for this function under these assumptions, and its sites are described.
        Ok(unsafe { context.objects.install_code(code, assumptions) })
    }

    fn place(&mut self, emitted: &mut Emitted) -> Result<Piece, Refusal> {
        if emitted.frame_bytes > MAX_FRAME_BYTES {
            return Err(Refusal::TooLarge);
        }
        let link = |code: &mut [u8], address: usize, stubs: usize| {
            for &(place, stub) in &emitted.stub_calls {
                let distance = (stubs + stub).wrapping_sub(address + place + 4).cast_signed();
                let distance = i32::try_from(distance).expect("a region is within reach of a short call");
                code[place..place + 4].copy_from_slice(&distance.to_le_bytes());
            }
        };
        self.arena.place(&mut emitted.bytes, link).map_err(Refusal::Memory)
    }
}
