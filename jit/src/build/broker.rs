//! The builder's one way to the vm. Whatever it answers that could change, it notes as a dependency of the code.
//!
//! Until the code is installed it changes nothing that a script or other code can see. It only interns: a shape, a class or a
//! string that no code comes to use is garbage. A new class may cost other code an assumption.

use foldhash::fast::RandomState;
use perilune_vm::Context;
use perilune_vm::bytecode::Capture;
use perilune_vm::compiled::Watch;
use perilune_vm::heap::{Gc, Header};
use perilune_vm::number::random::Xoshiro256;
use perilune_vm::object::{
    ClassId, Closure, Event, LuaCell, LuaStr, Metamethod, Op, Proto, ShapeId, Shapes, Table, Tag, Userdata, Value,
};
use perilune_vm::stdlib::math;
use perilune_vm::stdlib::string::PreparedPattern;
use perilune_vm::version::Rules;

pub type Set<T> = indexmap::IndexSet<T, RandomState>;

/// What a piece of code relies on.
#[derive(Default)]
pub struct Dependencies {
    pub assumptions: Set<Watch>,
    /// The objects whose addresses it holds, by those addresses.
    pub objects: indexmap::IndexMap<u64, Value, RandomState>,
    /// The strings and prepared patterns that only it holds.
    pub kept: Vec<Value>,
    pub shapes: Set<ShapeId>,
    /// The tables that it makes metatables, and those that it takes to have left a retired class.
    metatables: Vec<Gc<Table>>,
    refreshed: Vec<Gc<Table>>,
}

impl Dependencies {
    /// Makes the vm be as the code has taken it to be. It is for code that is about to be installed.
    pub fn commit(&self, context: &mut Context) {
        self.metatables.iter().for_each(|metatable| metatable.observe_as_metatable());
        self.refreshed.iter().for_each(|&table| context.objects.refresh_shape(table));
    }
}

/// How many dependencies of each kind there were.
#[derive(Clone, Copy)]
pub struct Checkpoint([usize; 6]);

/// See the module.
pub struct Broker<'a> {
    context: &'a mut Context,
    dependencies: Dependencies,
    /// The keys under which this code takes a field of a table with a shape for a constant.
    watched_keys: Set<Gc<LuaStr>>,
    /// Whether a constant is worth discarding the code that stores under its key without looking.
    may_displace: bool,
}

impl<'a> Broker<'a> {
    pub fn new(context: &'a mut Context, watched_keys: Set<Gc<LuaStr>>, may_displace: bool) -> Self {
        Self { context, dependencies: Dependencies::default(), watched_keys, may_displace }
    }

    /// Gives the dependencies. If the code has stored under a key before it came to watch that, or is itself the first to use a
    /// metamethod, it has to be built again with the keys that this gives instead.
    pub fn finish(self) -> Result<Dependencies, Set<Gc<LuaStr>>> {
        let is_contested = |&key: &Gc<LuaStr>| self.dependencies.assumptions.contains(&Watch::Unwatched(key));
        let is_false =
            |watch: &Watch| matches!(*watch, Watch::Unused(event) if self.context.objects.is_event_used(event));
        let is_wrong = self.watched_keys.iter().any(is_contested) || self.dependencies.assumptions.iter().any(is_false);
        if is_wrong { Err(self.watched_keys) } else { Ok(self.dependencies) }
    }

    /// Whether code counts its instructions for a hook. All code is given up when that changes.
    pub fn counts_instructions(&self) -> bool {
        self.context.jit.counts_instructions
    }

    /// What the runtime's version of Lua does.
    pub fn rules(&self) -> &'static Rules {
        self.context.objects.version.rules()
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Dependencies { assumptions, objects, kept, shapes, metatables, refreshed } = &self.dependencies;
        Checkpoint([assumptions.len(), objects.len(), kept.len(), shapes.len(), metatables.len(), refreshed.len()])
    }

    /// Forgets what an abandoned attempt relied on.
    pub fn roll_back(&mut self, Checkpoint([assumptions, objects, kept, shapes, metatables, refreshed]): Checkpoint) {
        self.dependencies.assumptions.truncate(assumptions);
        self.dependencies.objects.truncate(objects);
        self.dependencies.kept.truncate(kept);
        self.dependencies.shapes.truncate(shapes);
        self.dependencies.metatables.truncate(metatables);
        self.dependencies.refreshed.truncate(refreshed);
    }

    fn assume(&mut self, watch: Watch) {
        self.dependencies.assumptions.insert(watch);
    }

    /// Notes that the code has the address of a value, and so is invalid once that has died.
    pub fn hold(&mut self, value: Value) {
        if value.is_collectable() {
            self.dependencies.objects.insert(value.bits(), value);
        }
    }

    pub fn hold_shape(&mut self, shape: ShapeId) {
        self.dependencies.shapes.insert(shape);
    }

    /// A linked instruction, with its feedback.
    pub fn op(&self, proto: Gc<Proto>, pc: usize) -> &'a Op {
        let op: *const Op = &proto.ops()[pc];
        // SAFETY: nothing is collected while the broker has the context.
        unsafe { &*op }
    }

    pub fn learned_sizes(&self, op: &Op) -> (usize, usize) {
        self.context.objects.learned_sizes(op)
    }

    // Strings.

    /// A string that the code keeps alive.
    pub fn string(&mut self, bytes: &[u8]) -> Gc<LuaStr> {
        let string = self.context.objects.string(bytes);
        self.dependencies.kept.push(string.into());
        string
    }

    /// The same for short strings and numbers, joined.
    pub fn join(&mut self, pieces: &[Value]) -> Gc<LuaStr> {
        let mut bytes = Vec::new();
        pieces.iter().for_each(|piece| _ = piece.append_to(&mut bytes, self.context.objects.version));
        self.string(&bytes)
    }

    /// A userdata that the code keeps alive, whose data is the [`PreparedPattern`] of `source`.
    pub fn prepared_pattern(&mut self, source: &[u8]) -> Option<Gc<Userdata>> {
        let pattern = PreparedPattern::new(source)?;
        let (size, owner) = (pattern.size(), self.context.objects.new_userdata(Box::new(pattern), 0));
        self.context.objects.set_userdata_size(owner, size);
        self.dependencies.kept.push(owner.into());
        Some(owner)
    }

    /// The generator of `math.random`, which never moves.
    pub fn generator(&mut self) -> *mut Xoshiro256 {
        math::generator(self.context)
    }

    pub fn event_name(&self, event: Event) -> Gc<LuaStr> {
        self.context.objects.event_name(event)
    }

    /// What `type` answers for each tag. The slice never moves.
    pub fn type_names(&self) -> &[Gc<LuaStr>] {
        self.context.objects.type_names()
    }

    // Functions and variables.

    /// The prototype that feedback names, if there is one now.
    pub fn proto(&self, identifier: u32) -> Option<Gc<Proto>> {
        self.context.objects.protos.get(identifier)
    }

    /// The closure of a prototype, while it has only one.
    pub fn sole_closure(&mut self, proto: Gc<Proto>) -> Option<Gc<Closure>> {
        proto.sole_closure.get().inspect(|_| self.assume(Watch::SoleClosure(proto)))
    }

    /// The cell of an upvalue of `proto`, if it is known: from its `closure`, or because all of its closures inherit it from
    /// one. The code relies on no closure's being given another, whether it is known or not.
    pub fn upvalue_cell(&mut self, proto: Gc<Proto>, closure: Option<Gc<Closure>>, index: u16) -> Option<Gc<LuaCell>> {
        self.assume(Watch::Upvalues(proto));
        match closure {
            Some(closure) => Some(closure.cells()[usize::from(index)].get()),
            None => self.shared_cell(proto, index),
        }
    }

    fn shared_cell(&mut self, proto: Gc<Proto>, index: u16) -> Option<Gc<LuaCell>> {
        if let Some(closure) = self.sole_closure(proto) {
            return self.upvalue_cell(proto, Some(closure), index);
        }
        let Capture::Upvalue(outer) = proto.prototype.upvalues[usize::from(index)].capture else { return None };
        // A join is noted in the code that the closure has at the time, and so not in any older.
        let may_have_joined = |proto: Gc<Proto>| proto.has_joined.get() || proto.is_superseded.get();
        let parent = proto.parent.get().filter(|&parent| !may_have_joined(parent) && !may_have_joined(proto))?;
        self.shared_cell(parent, outer).inspect(|_| self.assume(Watch::Upvalues(proto)))
    }

    /// Whether a cell has been assigned to twice. No code takes such a one for a constant.
    pub fn is_variable(&self, cell: Gc<LuaCell>) -> bool {
        cell.header.has(Header::OVERWRITTEN)
    }

    /// What a cell holds, if that is unlikely to change.
    pub fn constant_cell(&mut self, cell: Gc<LuaCell>) -> Option<Value> {
        Some(cell.get())
            .filter(|value| !value.is_nil() && !self.is_variable(cell))
            .inspect(|_| self.assume(Watch::Cell(cell)))
    }

    /// Whether a function may have variables to close.
    pub fn may_close(&mut self, proto: Gc<Proto>) -> bool {
        if !proto.has_closed.get() {
            self.assume(Watch::NothingToClose(proto));
        }
        proto.has_closed.get()
    }

    // Shapes and classes.

    pub fn shapes(&self) -> &Shapes {
        &self.context.objects.shapes
    }

    /// Where tables of `shape` keep a key, as `Lookup::field` says it.
    pub fn field_index(&mut self, shape: ShapeId, key: Gc<LuaStr>) -> i16 {
        self.context.objects.shapes.lookup(shape, key).field
    }

    /// The shape that `shape` becomes with a field for `key`, if it can have one more.
    pub fn shape_with_key(&mut self, shape: ShapeId, key: Gc<LuaStr>) -> Option<ShapeId> {
        self.context.objects.shape_with_key(shape, key).inspect(|&next| self.hold_shape(next))
    }

    pub fn shape_with_class(&mut self, shape: ShapeId, class: ClassId) -> ShapeId {
        let next = self.context.objects.shape_with_class(shape, class);
        self.hold_shape(next);
        next
    }

    /// The shape that a table has now, or will have once it has left a retired class.
    pub fn shape_of(&mut self, table: Gc<Table>) -> ShapeId {
        let shape = table.shape();
        let Some(metatable) = table.metatable.get().filter(|_| self.shapes().is_retired(shape)) else { return shape };
        self.dependencies.refreshed.push(table);
        let class = self.context.objects.class_by_content(metatable);
        self.shape_with_class(shape, class)
    }

    /// The metamethod that tables of `shape` have, which may be nil, if their class knows.
    pub fn metamethod(&mut self, shape: ShapeId, event: Event) -> Option<Metamethod> {
        let class = self.shapes().get(shape).class;
        let metamethod = self.shapes().class(class).metamethod(event)?;
        if class != ClassId::NONE {
            self.hold_shape(shape);
            self.assume(Watch::Class(class));
        }
        Some(metamethod)
    }

    /// Whether no table or userdata has a metamethod for `event`.
    pub fn is_unused(&mut self, event: Event) -> bool {
        let is_unused = !self.context.objects.is_event_used(event);
        if is_unused {
            self.assume(Watch::Unused(event));
        }
        is_unused
    }

    /// A metatable with these fields, to stand for each that a constructor would make, unless scripts ask for those.
    pub fn shared_metatable(&mut self, fields: &[(Gc<LuaStr>, Value)]) -> Option<Gc<Table>> {
        (!self.context.objects.code.is_broken(Watch::SharedMetatables)).then_some(())?;
        self.assume(Watch::SharedMetatables);
        self.context.objects.new_shared_metatable(fields)
    }

    /// The class that a table gives as a metatable, if that is known and has no finalizer.
    pub fn class_of_metatable(&mut self, metatable: Gc<Table>) -> Option<ClassId> {
        let class = self.context.objects.class_by_content(metatable);
        self.trust(class).inspect(|_| self.dependencies.metatables.push(metatable))
    }

    /// The same for a metatable with these metamethods, which are sorted by event.
    pub fn class_with(&mut self, entries: &[(Event, Metamethod)]) -> Option<ClassId> {
        let class = self.context.objects.class_with(entries);
        self.trust(class)
    }

    fn trust(&mut self, class: ClassId) -> Option<ClassId> {
        let description = self.shapes().class(class);
        (description.is_known() && description.lacks(Event::Gc)).then(|| self.assume(Watch::Class(class)))?;
        Some(class)
    }

    // Tables.

    /// What a table has under `key`, if that is unlikely to change.
    fn constant_field(&mut self, table: Gc<Table>, key: Gc<LuaStr>) -> Option<Value> {
        let (value, shape) = (self.context.objects.get_short(table, key), self.shape_of(table));
        let has_shape = !self.shapes().get(shape).is_dictionary;
        let is_steady =
            value.is_function() || key.event().is_some() || !self.context.objects.is_overwritten(table, key);
        let is_contested = self.context.objects.code.is_assumed(Watch::Unwatched(key))
            || self.dependencies.assumptions.contains(&Watch::Unwatched(key));
        let is_too_costly = has_shape && is_contested && (value.is_nil() || !self.may_displace);
        if !is_steady || is_too_costly || self.context.objects.code.is_broken(Watch::Field(table, key)) {
            return None;
        }
        if value.is_collectable() {
            // The collector clears a weak entry without telling anyone.
            self.metamethod(shape, Event::Mode).filter(|mode| mode.is_nil())?;
            self.assume(Watch::Metatable(table));
        }
        if has_shape {
            self.watched_keys.insert(key);
        }
        self.assume(Watch::Field(table, key));
        Some(value)
    }

    /// What a table itself has under `key`, if that is unlikely to change. If it is nil, the table keeps its metatable too.
    pub fn constant_own_field(&mut self, table: Gc<Table>, key: Gc<LuaStr>) -> Option<Value> {
        let shape = self.shape_of(table);
        let keeps_class =
            !self.context.objects.code.is_broken(Watch::Metatable(table)) && self.shapes().class_of(shape).is_known();
        (keeps_class || !self.context.objects.get_short(table, key).is_nil()).then_some(())?;
        let value = self.constant_field(table, key)?;
        if value.is_nil() {
            self.assume(Watch::Metatable(table));
        }
        Some(value)
    }

    /// Whether a store to a field with this key has to look for code that takes the field for a constant.
    pub fn may_be_watched(&mut self, key: Gc<LuaStr>) -> bool {
        let may_be = key.header.has(Header::OBSERVED) || self.watched_keys.contains(&key);
        if !may_be {
            self.assume(Watch::Unwatched(key));
        }
        may_be
    }

    /// A metamethod of strings, if it is unlikely to change.
    pub fn string_metamethod(&mut self, event: Event) -> Option<Value> {
        let is_steady = !self.context.objects.code.is_broken(Watch::TypeMetatables);
        let metatable = self.context.objects.type_metatable(Tag::String).filter(|_| is_steady)?;
        self.constant_field(metatable, self.event_name(event)).inspect(|_| self.assume(Watch::TypeMetatables))
    }

    pub fn numbers_lack_metatable(&mut self) -> bool {
        self.lack_metatable(Tag::Integer)
    }

    /// Whether the values with this tag have no metatable. They are of a type that shares one.
    pub fn lack_metatable(&mut self, tag: Tag) -> bool {
        let lack = self.context.objects.type_metatable(tag).is_none();
        if lack {
            self.assume(Watch::TypeMetatables);
        }
        lack
    }
}
