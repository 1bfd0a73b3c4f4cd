//! A reloadable module in one runtime: loading it, finding it, and letting it go.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::frames::Frames;
use super::layout;
use super::outline::{EXPORT, PROGRESS};
use super::report::Note;
use super::version::{Code, Version};
use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Closure, Foreign, LuaCell, Pending, Proto, Slot, Table, Userdata, Value};
use crate::objects::{Cursor, LOADED};
use crate::syntax::FunctionId;

/// The registry's table of instances, by name.
pub(super) const INSTANCES: &str = "_RELOADABLE";

/// One version of a module, linked to the module's variables. A reload makes another.
pub(super) struct Instance {
    pub version: Arc<Version>,
    /// The version's own, unless its functions had to capture more.
    pub code: Code,
    /// Its cells are the retained variables. Only that of the first version is ever called, though its frame
    /// may move to a later one.
    pub root: Gc<Closure>,
    /// By function. The root keeps them alive. A function in dead code has none.
    pub protos: Vec<Option<Gc<Proto>>>,
    /// The `...` of the top level.
    pub arguments: Vec<Value>,
    /// By item, as it was when the instance was made. [`Instance::status`] has the truth.
    pub statuses: Vec<Status>,
    /// The calls that undo its items. See `undo`.
    pub undos: Gc<Table>,
    /// The item that a reload is running.
    pub running: Cell<Option<usize>>,
    pub load: Rc<Load>,
}

/// When the first run of a module started and ended, by a count that the modules of a runtime share.
pub(super) struct Load {
    start: u64,
    end: Cell<Option<u64>>,
}

#[derive(Default)]
struct LoadClock(u64);

impl Load {
    fn now(context: &mut Context) -> u64 {
        let LoadClock(count) = context.extensions.get();
        *count += 1;
        *count
    }

    /// Whether it had ended before `other` started.
    pub fn precedes(&self, other: &Self) -> bool {
        self.end.get().is_some_and(|end| end < other.start)
    }

    /// Sorts a module after those that it requires.
    pub fn order(&self) -> u64 {
        self.end.get().unwrap_or(u64::MAX - self.start)
    }
}

/// Whether an item of the top level has had its effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// It has once the first run of the module has passed this checkpoint.
    After(u32),
    Done,
    /// It was not run, because that might have repeated the effect of an older statement.
    Withheld,
}

impl Foreign for Instance {
    fn trace(&self, visit: &mut dyn FnMut(Value)) {
        visit(self.root.into());
        visit(self.undos.into());
        self.arguments.iter().for_each(|&argument| visit(argument));
    }
}

impl Instance {
    pub fn cell(&self, variable: u16) -> Gc<LuaCell> {
        self.root.cells()[usize::from(variable)].get()
    }

    /// The cell of the last top-level local that has this name.
    pub fn cell_named(&self, name: &[u8]) -> Option<Gc<LuaCell>> {
        let index = self.code.root.upvalues.iter().rposition(|upvalue| upvalue.name.as_deref() == Some(name))?;
        Some(self.cell(index as u16))
    }

    /// The checkpoint of the statement that the first run of the module has reached.
    pub fn progress(&self) -> u32 {
        self.cell(PROGRESS).get().as_integer().and_then(|progress| progress.try_into().ok()).unwrap_or(0)
    }

    /// The status of an item. Once the first run has moved to this version, it counts by this version's checkpoints.
    pub fn status(&self, index: usize) -> Status {
        let checkpoint = self.version.outline.items[index].checkpoint;
        let entered_at = Frames::of_proto(&self.root.proto()).and_then(|frames| frames.entered_at.get());
        match (entered_at, self.statuses[index]) {
            (Some(entry), _) if checkpoint >= entry => Status::After(checkpoint),
            (Some(_), Status::After(_)) => Status::Done,
            (_, status) => status,
        }
    }

    /// Whether the first run of the module has yet to finish an item with this status.
    pub fn is_ahead(&self, status: Status) -> bool {
        matches!(status, Status::After(checkpoint) if checkpoint >= self.progress())
    }

    /// The checkpoint, in this version, of the first statement that the first run has yet to finish.
    pub fn first_ahead(&self) -> Option<usize> {
        let first = (0..self.statuses.len()).find(|&index| self.is_ahead(self.status(index)))?;
        Some(self.version.outline.items[first].checkpoint as usize)
    }

    /// Whether an item has had its effect, and could run again.
    pub fn can_repeat(&self, index: usize) -> bool {
        let status = self.status(index);
        status != Status::Withheld && !self.is_ahead(status) && self.version.outline.items[index].is_runnable
    }

    pub fn item_note(&self, index: usize) -> Note {
        item_note(&self.version, index)
    }
}

pub(super) fn item_note(version: &Version, index: usize) -> Note {
    Note::new(version.outline.item_name(&version.tree, &version.code.scopes, index), version.outline.items[index].line)
}

pub(super) fn function_note(version: &Version, function: FunctionId) -> Note {
    Note::new(version.outline.function_name(function), version.tree[function].first_line)
}

/// The object that owns an instance. It is good for as long as that object is.
#[derive(Clone, Copy)]
pub(super) struct Owned(pub Gc<Userdata>);

impl std::ops::Deref for Owned {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        self.0.data().expect("the object was made for an instance")
    }
}

impl Owned {
    pub fn new(context: &mut Context, instance: Instance) -> Self {
        let size = instance.version.size();
        let owner = context.objects.new_userdata(Box::new(instance), 0);
        context.objects.set_userdata_size(owner, size);
        Self(owner)
    }

    fn of(value: Value) -> Option<Self> {
        value.as_userdata().filter(|owner| owner.data::<Instance>().is_some()).map(Self)
    }

    pub fn find(context: &mut Context, name: &[u8]) -> Option<Self> {
        let (instances, name) = (instances(context)?, context.objects.string(name));
        Self::of(context.objects.get(instances, name.into()))
    }

    /// All, in the order in which they started to load.
    pub fn all(context: &mut Context) -> Vec<Self> {
        let (instances, mut cursor) = (instances(context), Cursor::START);
        let entries = std::iter::from_fn(|| context.objects.advance(instances?, &mut cursor));
        entries.filter_map(|(_, value)| Self::of(value)).collect()
    }

    /// The one whose main chunk is `proto`.
    pub fn with_root(context: &mut Context, proto: Gc<Proto>) -> Option<Self> {
        Self::all(context).into_iter().find(|instance| instance.root.proto() == proto)
    }
}

fn instances(context: &mut Context) -> Option<Gc<Table>> {
    context.objects.get_named(context.objects.registry(), INSTANCES).as_table()
}

/// Stores under a module's name in one of the registry's tables.
pub(super) fn register(context: &mut Context, table: &str, name: &[u8], value: Value) -> Result<(), Pending> {
    let (table, name) = (context.registry_table(table)?, context.objects.string(name));
    context.set(table, name.into(), value)
}

struct Loader(Arc<Version>);

impl Foreign for Loader {}

/// A function that runs `version` as its main chunk would, and makes that run the one that reloads apply to.
pub fn loader(context: &mut Context, version: Arc<Version>, environment: Value) -> Value {
    context.objects.new_native(load, &[environment], Some(Box::new(Loader(version)))).into()
}

fn load(call: &mut Call) -> NativeResult {
    let version = call.closure().data::<Loader>().expect("a loader has its version").0.clone();
    let (environment, code) = (call.upvalue(0), version.code.clone());
    let values = (0..code.root.upvalues.len()).map(|index| if index == 0 { environment } else { Value::NIL });
    let cells: Vec<_> = values.map(|value| call.objects.new_cell(value)).collect();
    let linked = layout::link(call, (&version, &code), &cells, Default::default());
    let arguments = call.stack.values().iter().map(Slot::get).collect();
    let statuses = version.outline.items.iter().map(|item| Status::After(item.checkpoint)).collect();
    let (root, protos, undos, running) = (linked.root, linked.protos, call.objects.new_table(0, 0), Cell::default());
    let load = Rc::new(Load { start: Load::now(call), end: Cell::default() });
    let instance = Instance { version, code, root, protos, arguments, statuses, undos, running, load };
    let instance = Owned::new(call, instance);
    register(call, INSTANCES, instance.version.name(), instance.0.into())?;
    // The frame: the instance, and then a call of its root.
    call.open_gap(0, 3);
    call.set_arg(1, instance.0);
    call.set_arg(2, root);
    call.then_yieldable(finish_load).call_at(1)?;
    finish_load(call)
}

fn finish_load(call: &mut Call) -> NativeResult {
    let (instance, result) = (Owned::of(call.arg(1)).expect("the frame keeps the instance"), call.arg(2));
    call.objects.set_cell(instance.cell(PROGRESS), (i64::from(instance.progress()) + 1).into());
    call.objects.set_cell(instance.cell(EXPORT), result);
    instance.load.end.set(Some(Load::now(call)));
    call.ret_from(1)
}

/// The version that the reloadable module `name` is at.
pub fn loaded_version(context: &mut Context, name: &[u8]) -> Option<Arc<Version>> {
    Owned::find(context, name).map(|instance| instance.version.clone())
}

/// The version of each reloadable module, in the order in which they started to load.
pub fn loaded_versions(context: &mut Context) -> Vec<Arc<Version>> {
    Owned::all(context).iter().map(|instance| instance.version.clone()).collect()
}

fn local_cell(context: &mut Context, module: &[u8], name: &[u8]) -> Option<Gc<LuaCell>> {
    let instance = Owned::find(context, module)?;
    instance.cell_named(name).filter(|&cell| (0..=EXPORT).all(|own| instance.cell(own) != cell))
}

/// The value of a top-level local of a reloadable module, if it has one of that name.
pub fn variable(context: &mut Context, module: &[u8], name: &[u8]) -> Option<Value> {
    local_cell(context, module, name).map(|cell| cell.get())
}

/// Assigns to such a local, and says whether there is one. It may invalidate compiled code.
pub fn set_variable(context: &mut Context, module: &[u8], name: &[u8], value: Value) -> bool {
    local_cell(context, module, name).map(|cell| context.objects.set_cell(cell, value)).is_some()
}

/// What the reloadable module `name` has returned, or else what `package.loaded` has for it.
pub fn export(context: &mut Context, name: &[u8]) -> Option<Value> {
    let returned = Owned::find(context, name)?.cell(EXPORT).get();
    let loaded = context.objects.get_named(context.objects.registry(), LOADED).as_table().filter(|_| returned.is_nil());
    let name = context.objects.string(name);
    Some(loaded.map_or(returned, |loaded| context.objects.get(loaded, name.into())))
}

/// Forgets a reloadable module, and says whether there was one. Whatever else refers to its values keeps them.
pub fn unload(context: &mut Context, name: &[u8]) -> Result<bool, Pending> {
    if Owned::find(context, name).is_none() {
        return Ok(false);
    }
    [INSTANCES, LOADED].into_iter().try_for_each(|table| register(context, table, name, Value::NIL))?;
    Ok(true)
}
