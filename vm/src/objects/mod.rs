//! The objects of a runtime, and all that can be done with them without a stack.
//!
//! [`Objects`] allocates, reads and writes. It has no way to the stack or to the collector, so code that is given only this
//! can neither collect nor run scripts, and every pointer that such code holds stays valid. It can do two things to running
//! code: request a poll, when the heap's budget is spent, and invalidate compiled code, when a store breaks an assumption.

mod address_names;
mod allocate;
mod array;
mod barrier;
mod checkpoint;
mod code;
mod external;
mod foreign;
mod grow;
mod link;
mod members;
mod metatable;
mod protos;
mod roots;
mod shared_metatable;
mod strings;
mod tables;
mod traps;
mod traverse;
mod variables;

use std::mem::offset_of;

use address_names::AddressNames;
pub(crate) use allocate::SLACK;
pub use array::MAX_ARRAY_LENGTH;
use barrier::Worklists;
pub(crate) use barrier::{RESCAN, SHADE_VALUES};
use checkpoint::Checkpoint;
use link::Linking;
pub use members::{Directory, Member};
use metatable::ClassPolicy;
pub use metatable::Indexed;
pub(crate) use metatable::MAX_CHAIN;
pub use protos::Protos;
pub use roots::{Root, Roots};
pub use tables::MAX_QUICK_CHAIN;
pub(crate) use tables::find_in;
pub use traps::BreakpointLines;
pub(crate) use traps::{Stepped, Traps};
pub use traverse::Cursor;
use traverse::Traversals;

use crate::bytecode::Routine;
use crate::compiled::Compiled;
use crate::heap::{Gc, Header, Heap};
use crate::interrupts::SharedInterrupts;
use crate::object::{Builtin, Event, Interner, LuaStr, MAX_PIECES, Shapes, Slot, Table, Tag, Value};
use crate::version::LuaVersion;

/// The key of `package.loaded` in the registry.
pub(crate) const LOADED: &str = "_LOADED";

/// See the module.
#[repr(C)]
pub struct Objects {
    /// It comes first, for the sake of its own first field.
    pub code: Compiled,
    pub heap: Heap,
    pub shapes: Shapes,
    pub roots: Roots,
    pub protos: Protos,
    pub(crate) lists: Worklists,
    /// The runtime's. It is set before any library is opened.
    pub version: LuaVersion,

    /// The events of the hook that a new coroutine starts with.
    pub(crate) default_hook: crate::object::HookEvents,
    globals: Gc<Table>,
    registry: Gc<Table>,
    strings: Interner,
    address_names: AddressNames,
    class_policy: ClassPolicy,
    traversals: Traversals,
    linking: Linking,
    routines: &'static [Builtin; Routine::COUNT],
    checkpoint: Option<Box<Checkpoint>>,
    /// The metatables of the types whose values share one, by tag.
    type_metatables: [Option<Gc<Table>>; Tag::ALL.len()],
    event_names: [Gc<LuaStr>; Event::ALL.len()],
    type_names: Vec<Gc<LuaStr>>,
    /// The strings of one byte, each made when it is first needed and then kept.
    byte_strings: [Option<Gc<LuaStr>>; 256],
    /// A buffer to build strings in.
    scratch: Vec<u8>,
    /// Where compiled code puts the pieces of a string, just before it has them joined.
    pieces: [Slot; MAX_PIECES],
    /// A copy of the item that a lookup has just found.
    found_item: Slot,
    /// Only while a debugger has a client.
    pub(crate) traps: Option<Box<Traps>>,
    interrupts: SharedInterrupts,
}

impl Objects {
    pub const BYTE_STRINGS_OFFSET: usize = offset_of!(Self, byte_strings);
    pub const INDEX_NAME_OFFSET: usize = offset_of!(Self, event_names) + Event::Index as usize * size_of::<usize>();
    pub const PIECES_OFFSET: usize = offset_of!(Self, pieces);
    pub const HIDES_KEYS_OFFSET: usize = offset_of!(Self, lists.hides_dead_keys);
    pub const PASSED_HOLES_OFFSET: usize = offset_of!(Self, traversals.passed);
    pub const FOUND_ITEM_OFFSET: usize = offset_of!(Self, found_item);

    /// The objects of a new runtime: its names, and two empty tables. The caller sets the heap's budget.
    #[inline(never)]
    pub(crate) fn new(interrupts: SharedInterrupts, routines: &'static [Builtin; Routine::COUNT]) -> Box<Self> {
        fn placeholder<T>() -> Gc<T> {
            // SAFETY: it stands in until the real objects are made, and nothing reads it before.
            unsafe { Gc::from_address(16) }
        }
        let mut objects = Box::new(Self {
            code: Compiled::default(),
            heap: Heap::new(),
            shapes: Shapes::new(),
            roots: Roots::default(),
            protos: Protos::default(),
            lists: Worklists::default(),
            version: LuaVersion::default(),
            routines,
            default_hook: Default::default(),
            globals: placeholder(),
            registry: placeholder(),
            strings: Interner::new(),
            address_names: AddressNames::default(),
            class_policy: ClassPolicy::default(),
            traversals: Traversals::default(),
            linking: Linking::default(),
            checkpoint: None,
            type_metatables: [None; Tag::ALL.len()],
            event_names: [placeholder(); Event::ALL.len()],
            type_names: Vec::new(),
            byte_strings: [None; 256],
            scratch: Vec::new(),
            pieces: std::array::from_fn(|_| Slot::new(Value::NIL)),
            found_item: Slot::new(Value::NIL),
            traps: None,
            interrupts,
        });
        objects.heap.budget = isize::MAX;
        objects.event_names = std::array::from_fn(|index| objects.new_event_name(Event::ALL[index]));
        objects.type_names = Tag::ALL.iter().map(|tag| objects.string(tag.name())).collect();
        objects.globals = objects.new_dictionary(64);
        objects.registry = objects.new_dictionary(4);
        objects
    }

    fn new_event_name(&mut self, event: Event) -> Gc<LuaStr> {
        let name = self.string(event.name());
        name.header.aux.set(event as u8 + 1);
        name.header.set(Header::OBSERVED);
        name
    }

    #[inline]
    pub fn globals(&self) -> Gc<Table> {
        self.globals
    }

    #[inline]
    pub fn registry(&self) -> Gc<Table> {
        self.registry
    }

    /// Puts other tables in the place of the globals and the registry, and gives the old two.
    pub(crate) fn replace_environment(&mut self, globals: Gc<Table>, registry: Gc<Table>) -> (Gc<Table>, Gc<Table>) {
        (std::mem::replace(&mut self.globals, globals), std::mem::replace(&mut self.registry, registry))
    }

    /// The hash of a string in this runtime.
    #[inline]
    pub(crate) fn hash_of(&self, string: Gc<LuaStr>) -> u32 {
        string.hash_with(self.strings.seed)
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

    /// The name under which a loaded module has `function`, such as `string.rep` or `print`.
    pub fn global_name(&mut self, function: Value) -> Option<Vec<u8>> {
        let loaded = self.get_named(self.registry, LOADED).as_table().filter(|_| !function.is_nil())?;
        let mut modules = Cursor::START;
        while let Some((prefix, module)) = self.advance(loaded, &mut modules) {
            let Some(prefix) = prefix.as_string() else { continue };
            if module.is_identical(function) {
                return Some(prefix.bytes().to_vec());
            }
            let mut fields = Cursor::START;
            while let Some((key, value)) = module.as_table().and_then(|module| self.advance(module, &mut fields)) {
                if let Some(key) = key.as_string().filter(|_| value.is_identical(function)) {
                    return Some(match prefix.bytes() {
                        b"_G" => key.bytes().to_vec(),
                        prefix => [prefix, b".", key.bytes()].concat(),
                    });
                }
            }
        }
        None
    }

    /// Shades the roots that lie here, as a collection starts or ends.
    pub(crate) fn shade_roots(&mut self) {
        self.roots.values().for_each(|value| self.shade(value));
        for table in self.type_metatables.into_iter().flatten().chain([self.globals, self.registry]) {
            self.shade(table.into());
        }
        if self.heap.is_marking() || self.heap.collections == 0 {
            let names = self.event_names.iter().chain(&self.type_names).chain(self.byte_strings.iter().flatten());
            for name in names {
                self.heap.mark(name.address());
            }
        }
    }

    /// Drops the unmarked objects from the caches that lie here, once marking has ended.
    pub(crate) fn sweep_caches(&mut self, major: bool) {
        self.strings.sweep(major, &self.heap);
        self.protos.sweep_sole_closures(major, &self.heap);
        self.address_names.clear();
        self.class_policy.after_collection(major);
    }

    /// The bytes of the table of interned strings.
    pub(crate) fn interner_footprint(&self) -> usize {
        self.strings.footprint()
    }
}
