//! The state of one runtime. The interpreter and jitted code share it.

use std::any::{Any, TypeId};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use foldhash::HashMap;

use super::collector::Collector;
use super::journal::Journal;
use super::metatable::ClassPolicy;
use super::traverse::Traversals;
use super::{Frame, Halt, JitLink, Roots, SignalSlot, Timer};
use crate::bytecode::Source;
use crate::compiled::Compiled;
use crate::heap::{Gc, Heap};
use crate::object::{Event, Interner, LuaStr, Proto, Shapes, Slot, Table, Tag, Thread};

/// The key of `package.loaded` in the registry.
pub(crate) const LOADED: &str = "_LOADED";

/// One runtime. It never moves, and one thread uses it at a time.
#[repr(C)]
pub struct Context {
    /// The lowest address that the native stack may reach, or `usize::MAX` when a poll is wanted, so that jitted code
    /// asks both with one comparison.
    pub poll_limit: AtomicUsize,
    /// The running coroutine's stack. A frame that reaches past `stack_limit` takes the slow path.
    pub stack_limit: *const Slot,
    pub stack_base: *const Slot,
    /// The top frame. The interpreter and jitted code store it before they call the runtime.
    pub frame: Frame,
    /// The end of the top frame's values if it is native, or of the open results that an instruction left.
    pub top: *const Slot,
    /// The results of the function that has just returned. Only valid if there are several.
    pub results: *const Slot,
    pub result_count: u32,
    pub pending: SignalSlot,
    pub thread: Gc<Thread>,
    pub heap: Heap,
    pub shapes: Shapes,
    pub jit: JitLink,
    pub compiled: Compiled,
    pub stress: super::Stress,

    /// The coroutine that scripts take for the main one: a task's, while that runs.
    pub main_thread: Gc<Thread>,
    pub globals: Gc<Table>,
    pub registry: Gc<Table>,
    pub roots: Roots,
    /// Why the outermost call is ending. It stays set until that call returns.
    pub halt: Option<Halt>,
    /// Set, from any thread, before a poll is requested.
    pub interrupt: AtomicBool,
    /// Like `interrupt`, but asks for an error that scripts can catch.
    pub soft_interrupt: AtomicBool,
    /// Like `interrupt`, but asks for the call of [`ERRAND`](crate::exec::ERRAND).
    pub has_errand: AtomicBool,
    /// Like `interrupt`, but asks for a profile's sample, which stands for this many microseconds.
    pub unsampled_time: AtomicU64,
    /// Like `interrupt`, but asks for a look at the clock.
    pub(crate) has_alarm_rung: AtomicBool,
    /// Where warnings go, piece by piece. The flag says that more of the message follows.
    pub warn: Option<WarnFn>,

    /// What `poll_limit` is when no poll is wanted.
    pub(crate) native_limit: usize,
    /// The native stack pointer at the first dispatcher on the stack that is in use.
    pub(crate) native_start: usize,
    /// How many dispatchers are running.
    pub depth: u32,
    /// Whether compiled code is leaving at a poll that it could not answer.
    pub(crate) is_poll_owed: bool,
    pub(crate) timer: Timer,
    /// How many entries were open when the running task was carried on, or `u32::MAX`.
    pub(crate) task_entries: u32,
    /// The size at which a stack overflows, as it was last worked out.
    pub(super) max_stack_bytes: usize,
    /// How often a stack has overflowed.
    pub(crate) overflows: u32,
    pub(crate) strings: Interner,
    pub(crate) collector: Collector,
    pub(crate) class_policy: ClassPolicy,
    pub(super) traversals: Traversals,
    pub(crate) is_on_errand: bool,
    /// Open during a reload.
    pub(super) journal: Option<Box<Journal>>,
    /// Every prototype by its identifier, held weakly.
    pub(crate) protos: Vec<Option<Gc<Proto>>>,
    pub(crate) free_protos: Vec<u32>,
    /// Those that were first called since the last collection.
    pub(crate) newly_linked: Vec<Gc<Proto>>,
    /// The one string that a chunk's functions share for a long literal, and how many linked prototypes keep it alive.
    pub(crate) long_literals: HashMap<*const u8, (Gc<LuaStr>, u32)>,
    /// What each chunk has been charged, and how many prototypes keep it alive.
    pub(crate) sources: HashMap<*const Source, (usize, u32)>,
    /// The metatables of the types whose values share one, by tag.
    pub(crate) type_metatables: [Option<Gc<Table>>; Tag::ALL.len()],
    pub(crate) event_names: Vec<Gc<LuaStr>>,
    pub(crate) type_names: Vec<Gc<LuaStr>>,
    /// The strings of one byte, each made when it is first needed and then kept.
    pub byte_strings: [Option<Gc<LuaStr>>; 256],
    /// A buffer to build strings in.
    pub(crate) scratch: Vec<u8>,
    extensions: Vec<(TypeId, Box<dyn Any>)>,
    /// A host reaches the context by its own pointer while a `&mut Context` is in use: from a callback, from a `Drop`, and
    /// from another thread to interrupt. The compiler assumes no exclusive access to a type that is not `Unpin`.
    _aliased: std::marker::PhantomPinned,
}

/// See [`Context::warn`].
pub type WarnFn = Box<dyn FnMut(&[u8], bool)>;

impl Context {
    /// A context that has no objects yet.
    pub(crate) fn unpopulated() -> Box<Self> {
        // SAFETY: these stand in until the real objects are made, and nothing reads them before.
        let (thread, table) = unsafe { (Gc::from_address(16), Gc::from_address(16)) };
        Box::new(Self {
            poll_limit: AtomicUsize::new(0),
            stack_limit: std::ptr::null(),
            stack_base: std::ptr::null(),
            frame: Frame::NONE,
            top: std::ptr::null(),
            results: std::ptr::null(),
            result_count: 0,
            pending: SignalSlot::EMPTY,
            thread,
            heap: Heap::new(),
            shapes: Shapes::new(),
            jit: JitLink::default(),
            compiled: Compiled::default(),
            stress: Default::default(),
            main_thread: thread,
            globals: table,
            registry: table,
            roots: Roots::default(),
            halt: None,
            interrupt: AtomicBool::new(false),
            soft_interrupt: AtomicBool::new(false),
            has_errand: AtomicBool::new(false),
            unsampled_time: AtomicU64::new(0),
            has_alarm_rung: AtomicBool::new(false),
            warn: None,
            native_limit: 0,
            native_start: 0,
            depth: 0,
            is_poll_owed: false,
            timer: Timer::default(),
            task_entries: u32::MAX,
            max_stack_bytes: super::MAX_STACK_BYTES,
            overflows: 0,
            strings: Interner::new(),
            collector: Collector::default(),
            class_policy: ClassPolicy::default(),
            traversals: Traversals::default(),
            is_on_errand: false,
            journal: None,
            protos: Vec::new(),
            free_protos: Vec::new(),
            newly_linked: Vec::new(),
            long_literals: HashMap::default(),
            sources: HashMap::default(),
            type_metatables: [None; Tag::ALL.len()],
            event_names: Vec::with_capacity(Event::ALL.len()),
            type_names: Vec::with_capacity(Tag::ALL.len()),
            byte_strings: [None; 256],
            scratch: Vec::new(),
            extensions: Vec::new(),
            _aliased: std::marker::PhantomPinned,
        })
    }

    /// Makes running code stop at its next poll.
    #[inline]
    pub fn request_poll(&self) {
        self.poll_limit.store(usize::MAX, Ordering::Release);
    }

    #[inline(always)]
    pub fn wants_poll(&self) -> bool {
        self.poll_limit.load(Ordering::Relaxed) == usize::MAX
    }

    /// The key of `event`.
    #[inline]
    pub fn event_name(&self, event: Event) -> Gc<LuaStr> {
        self.event_names[event as usize]
    }

    /// What `type` answers for `tag`.
    #[inline]
    pub fn type_name(&self, tag: Tag) -> Gc<LuaStr> {
        self.type_names[tag as usize]
    }

    /// What `type` answers for each tag. The slice never moves.
    pub fn type_names(&self) -> &[Gc<LuaStr>] {
        &self.type_names
    }

    /// The prototype with this identifier, if there is one now.
    pub fn proto(&self, id: u32) -> Option<Gc<Proto>> {
        // A revision that a reload has replaced, or rejected, keeps its identifier but lies under another.
        self.protos.get(id as usize).copied().flatten().filter(|proto| proto.id == id)
    }

    /// Every prototype, dead ones too until a major collection.
    pub fn protos(&self) -> impl Iterator<Item = Gc<Proto>> {
        self.protos.iter().copied().flatten()
    }

    /// The state that a library keeps in this runtime, made on first use. The collector does not look into it.
    #[inline]
    pub fn extension<T: Any + Default>(&mut self) -> &mut T {
        // There are only a few, and builtins as hot as `math.random` ask on every call.
        let index = self.extensions.iter().position(|entry| entry.0 == TypeId::of::<T>()).unwrap_or_else(|| {
            self.extensions.push((TypeId::of::<T>(), Box::new(T::default())));
            self.extensions.len() - 1
        });
        // SAFETY: an extension is stored beside its own type.
        unsafe { &mut *std::ptr::from_mut(&mut *self.extensions[index].1).cast() }
    }

    /// Whether no script or native function is running.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.depth == 0
    }
}
