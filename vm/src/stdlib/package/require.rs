//! `require`, as a sequence of stages that each end in one operation which may run script code.

use super::{LOADED, package_field};
use crate::native::{Call, NativeResult};
use crate::object::{Pending, Tag, Value};
use crate::stdlib::buffer::Buffer;

// The frame.
const NAME: usize = 1;
const STAGE: usize = 2;
const LOADED_TABLE: usize = 3;
const SEARCHERS: usize = 4;
/// The key of the searcher that is running.
const SEARCHER_KEY: usize = 5;
/// What the searchers have said so far.
const COMPLAINTS: usize = 6;
/// What the searcher gave besides the loader, such as the name of a file.
const ORIGIN: usize = 7;
const MODULE: usize = 8;

/// The operation whose results are on top of the frame.
#[derive(Clone, Copy)]
enum Stage {
    ReadCached,
    ReadSearchers,
    Searched,
    Loaded,
    StoredModule,
    ReadModule,
    StoredTrue,
}

const STAGES: [Stage; 7] = {
    use Stage::*;
    [ReadCached, ReadSearchers, Searched, Loaded, StoredModule, ReadModule, StoredTrue]
};

pub(super) fn require(call: &mut Call) -> NativeResult {
    call.text(NAME)?;
    call.stack.truncate(NAME);
    call.resize(MODULE);
    let loaded = call.registry_table(LOADED)?;
    call.set_arg(LOADED_TABLE, loaded);
    read_loaded(call, Stage::ReadCached)?;
    advance(call)
}

/// Notes the stage that the next operation belongs to. If that is interrupted, its results come back to [`advance`].
fn begin(call: &mut Call, stage: Stage) -> &mut Call {
    call.set_arg(STAGE, stage as i64);
    call.then(advance)
}

fn advance(call: &mut Call) -> NativeResult {
    loop {
        let (first, second) = (call.arg(MODULE + 1), call.arg(MODULE + 2));
        call.stack.truncate(MODULE);
        match STAGES[call.integer(STAGE)? as usize] {
            Stage::ReadCached if first.is_truthy() => return call.ret(first),
            Stage::ReadCached => {
                let searchers = package_field(begin(call, Stage::ReadSearchers), "searchers")?;
                call.push(searchers);
            }
            Stage::ReadSearchers => {
                call.set_arg(SEARCHERS, first);
                call.set_arg(SEARCHER_KEY, 0);
                let nothing = call.objects.string("");
                call.set_arg(COMPLAINTS, nothing);
                try_next_searcher(call)?;
            }
            Stage::Searched if first.is_function() => {
                call.set_arg(ORIGIN, second);
                let name = call.arg(NAME);
                let module = begin(call, Stage::Loaded).call(first, &[name, second])?;
                call.push(module);
            }
            Stage::Searched => {
                add_complaint(call, first)?;
                try_next_searcher(call)?;
            }
            Stage::Loaded if !first.is_nil() => store_loaded(call, Stage::StoredModule, first)?,
            Stage::Loaded | Stage::StoredModule => read_loaded(call, Stage::ReadModule)?,
            Stage::ReadModule if first.is_nil() => store_loaded(call, Stage::StoredTrue, Value::TRUE)?,
            Stage::ReadModule => return call.ret_all(&[first, call.arg(ORIGIN)]),
            Stage::StoredTrue => return call.ret_all(&[Value::TRUE, call.arg(ORIGIN)]),
        }
    }
}

fn read_loaded(call: &mut Call, stage: Stage) -> Result<(), Pending> {
    let (loaded, name) = (call.arg(LOADED_TABLE), call.arg(NAME));
    let module = begin(call, stage).index(loaded, name)?;
    call.push(module);
    Ok(())
}

fn store_loaded(call: &mut Call, stage: Stage, module: Value) -> Result<(), Pending> {
    let (loaded, name) = (call.arg(LOADED_TABLE), call.arg(NAME));
    call.set_arg(MODULE, module);
    begin(call, stage).assign(loaded, name, module)
}

fn try_next_searcher(call: &mut Call) -> Result<(), Pending> {
    let searchers = call.arg(SEARCHERS).as_table().ok_or_else(|| call.error("'package.searchers' must be a table"))?;
    let (name, key) = (call.text(NAME)?, call.integer(SEARCHER_KEY)? + 1);
    let searcher = searchers.get_integer(key);
    if searcher.is_nil() {
        let complaints = call.text(COMPLAINTS)?;
        return Err(call.error([b"module '", name.bytes(), b"' not found:", complaints.bytes()].concat()));
    }
    call.set_arg(SEARCHER_KEY, key);
    let index = call.push_callee(searcher);
    call.push(name);
    begin(call, Stage::Searched).call_at(index)
}

fn add_complaint(call: &mut Call, complaint: Value) -> Result<(), Pending> {
    if matches!(complaint.tag(), Tag::String | Tag::Integer | Tag::Float) {
        call.set_arg(MODULE, complaint);
        let (earlier, mut all) = (call.text(COMPLAINTS)?, Buffer::new(call));
        all.append(call, earlier.bytes())?;
        all.append(call, b"\n\t")?;
        all.append_text(call, complaint)?;
        let all = all.finish(call)?;
        call.set_arg(COMPLAINTS, all);
    }
    Ok(())
}
