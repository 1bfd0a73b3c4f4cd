//! One compilation, from a request to installed code. It runs the stages in order, for whichever target this build has.

use std::sync::LazyLock;

use perilune_vm::Context;
use perilune_vm::compiled::{Code, CodeId, Site};
use perilune_vm::exec::Trampoline;
use perilune_vm::runtime::MAX_FRAME_BYTES;

use crate::build::{Dependencies, Request, build};
use crate::codegen::{self, Emitted, PendingSite};
use crate::exits::Exits;
use crate::masm::Assembled;
use crate::memory::{Arena, Piece, Shortage};
use crate::report::{CompiledUnit, Reporter, Stage};
use crate::routines::stubs::{Stub, Stubs};
use crate::target::TARGET;
use crate::tuning::Tuning;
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
    stubs: &'static Stubs,
}

/// What is kept with installed code.
pub struct Private {
    pub exits: Exits,
    _memory: Piece,
}

impl Machine {
    pub fn new(context: &mut Context, arena_bytes: usize) -> Result<Self, Refusal> {
        static SHARED: LazyLock<(Vec<u8>, Stubs)> = LazyLock::new(Stubs::emit);
        let (code, stubs) = &*SHARED;
        let arena = Arena::new(&TARGET.code, code, arena_bytes).map_err(Refusal::Memory)?;
        let machine = Self { arena, stubs };
        // SAFETY: these are the two stubs, which live as long as the context has its compiler, and there is no code yet.
        unsafe { context.set_stubs(machine.trampoline(), machine.address_of(Stub::Interpret)) };
        Ok(machine)
    }

    fn address_of(&self, stub: Stub) -> usize {
        self.arena.stubs() + self.stubs.offset(stub)
    }

    /// The way into compiled code, which may be called for as long as the machine lasts.
    pub fn trampoline(&self) -> Trampoline {
        // SAFETY: the stub has this signature.
        unsafe { std::mem::transmute::<usize, Trampoline>(self.address_of(Stub::Trampoline)) }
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
        built.graph.lanes = tuning.lanes.min((TARGET.vector_lanes)());
        passes::run(&mut built.graph);
        built.graph.fails_guards = tuning.guard_period.is_some();
        let allocation = regalloc::allocate(&built.graph, &TARGET.registers);
        let mut emitted = codegen::emit(&built.graph, &allocation, proto, loop_pc.is_some(), context);
        let sites: Vec<u32> = emitted.sites.iter().map(|site| site.number).collect();
        let memory = self.place_function(&mut emitted).inspect_err(|_| context.objects.code.release_sites(&sites))?;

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
            code_bytes: emitted.code.bytes.len(),
        };
        reporter.dump(Stage::Ir, &unit, || built.graph.to_string());
        #[cfg(feature = "disassembler")]
        reporter.dump(Stage::Asm, &unit, || crate::listing::listing(&built.graph, &emitted));
        reporter.note_compilation(unit, memory.address());

        let (id, entry) = (context.objects.code.next_code(), memory.address());
        let exits = Exits::new(
            emitted.sites.iter().map(|site| (site.number, site.reason)),
            emitted.code.bytes.len(),
            tuning.exits,
        );
        // A rough figure for a site's share of its frame state.
        let size =
            memory.size() + emitted.sites.iter().map(|site| 160 + 2 * size_of_val(&*site.locations)).sum::<usize>();
        for site in emitted.sites {
            let PendingSite { extent, catch, state, locations, .. } = site;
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
            origins: emitted.origins,
            size,
            private,
        };
        // SAFETY: it was built for this function under these assumptions, and its sites are described.
        Ok(unsafe { context.objects.install_code(code, assumptions) })
    }

    fn place_function(&mut self, emitted: &mut Emitted) -> Result<Piece, Refusal> {
        if emitted.frame_bytes > MAX_FRAME_BYTES {
            return Err(Refusal::TooLarge);
        }
        self.place(&mut emitted.code).map_err(Refusal::Memory)
    }

    /// Links code to the stubs, and makes it executable.
    pub fn place(&mut self, code: &mut Assembled) -> Result<Piece, Shortage> {
        let piece = self.arena.take(code.bytes.len())?;
        let stubs = piece.stubs();
        code.link(&TARGET.code, piece.address(), |symbol| stubs + self.stubs.resolve(symbol));
        piece.fill(&code.bytes)
    }
}
