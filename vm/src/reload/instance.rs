//! A reloadable module in one runtime: loading it, finding it, and letting it go.

use std::sync::Arc;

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

/// One version of a module, linked to the module's variables. It is immutable: a reload makes another.
pub(super) struct Instance {
    pub version: Arc<Version>,
    /// The version's own, unless its functions had to capture more.
    pub code: Code,
    /// Its cells are the retained variables. Only that of the first version is ever called.
    pub root: Gc<Closure>,
    /// By function. The root keeps them alive. A function in dead code has none.
    pub protos: Vec<Option<Gc<Proto>>>,
    /// The `...` of the top level.
    pub arguments: Vec<Value>,
    /// By item.
    pub statuses: Vec<Status>,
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
        self.arguments.iter().for_each(|&argument| visit(argument));
    }
}

impl Instance {
    pub fn cell(&self, variable: u16) -> Gc<LuaCell> {
        self.root.cells()[usize::from(variable)].get()
    }

    /// Whether the first run of the module has yet to finish an item with this status.
    pub fn is_ahead(&self, status: Status) -> bool {
        let progress = self.cell(PROGRESS).get().as_integer().unwrap_or(0);
        matches!(status, Status::After(checkpoint) if i64::from(checkpoint) >= progress)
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
    let linked = layout::link(call, &code, &cells, &[]);
    let arguments = call.stack.values().iter().map(Slot::get).collect();
    let statuses = version.outline.items.iter().map(|item| Status::After(item.checkpoint)).collect();
    let instance = Instance { version, code, root: linked.root, protos: linked.protos, arguments, statuses };
    let instance = Owned::new(call, instance);
    register(call, INSTANCES, instance.version.name(), instance.0.into())?;
    // The frame: the root, and then a call of it.
    call.open_gap(0, 3);
    (1..=2).for_each(|number| call.set_arg(number, instance.root));
    call.then_yieldable(finish_load).call_at(1)?;
    finish_load(call)
}

fn finish_load(call: &mut Call) -> NativeResult {
    let root = call.arg(1).as_closure().expect("the frame keeps the root");
    let [progress, export] = [PROGRESS, EXPORT].map(|index| root.cells()[usize::from(index)].get());
    let (last, result) = (progress.get().as_integer().unwrap_or(0), call.arg(2));
    call.objects.set_cell(progress, last.saturating_add(1).into());
    call.objects.set_cell(export, result);
    call.ret_from(1)
}

/// The version that the reloadable module `name` is at.
pub fn loaded_version(context: &mut Context, name: &[u8]) -> Option<Arc<Version>> {
    Owned::find(context, name).map(|instance| instance.version.clone())
}

/// The version of each reloadable module, in the order in which they started to load.
pub fn loaded_versions(context: &mut Context) -> Vec<Arc<Version>> {
    let (instances, mut cursor) = (instances(context), Cursor::START);
    let entries = std::iter::from_fn(|| context.objects.advance(instances?, &mut cursor));
    entries.filter_map(|(_, value)| Some(Owned::of(value)?.version.clone())).collect()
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
