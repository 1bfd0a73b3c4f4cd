//! What crossing the boundary takes from the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use perilune::{Function, Lua, UserData, UserDataFields, UserDataMethods};

use crate::support::{HOT, in_every_mode, run};

thread_local! {
    /// This thread's allocations so far, and how many of them are live.
    static USE: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
    /// The bytes of the live ones.
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        USE.set((USE.get().0 + 1, USE.get().1 + 1));
        BYTES.set(BYTES.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        USE.set((USE.get().0, USE.get().1 - 1));
        BYTES.set(BYTES.get().wrapping_sub(layout.size()));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Cursor(i64);

impl UserData for Cursor {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("position", |_, cursor| Ok(cursor.0));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("seek", |_, cursor, position| Ok(std::mem::replace(&mut cursor.0, position)));
    }
}

#[test]
fn calls_in_either_direction_allocate_nothing() {
    in_every_mode(|lua, _| {
        let add = lua.create_function(|_, (a, b): (i64, f64)| Ok((a, b + 1.0)))?;
        let source = "local add, cursor = ...; return function(n) cursor:seek(n); return add(cursor.position, 1) end";
        let function: Function = run(lua, source, (add, Cursor(0)))?;
        let allocations = || (0..HOT).try_for_each(|n| function.call::<(i64, f64)>(n).map(drop)).map(|()| USE.get().0);
        assert_eq!(allocations().and(allocations())?, allocations()?);
        Ok(())
    });
}

#[test]
fn loading_a_short_chunk_allocates_little_but_its_functions() {
    let lua = Lua::new();
    let load: Function = lua.globals().get("load").unwrap();
    // The bounds leave room for the verifier of a checked build.
    for (text, most) in [
        ("local x = ... return x * 5 + 1", 14),
        ("return { name = 'server', port = 80, hosts = { 'a', 'b' }, tls = { enabled = true } }", 14),
        ("return function(items) for _, item in ipairs(items) do print('<b>' .. item .. '</b>') end end", 26),
    ] {
        let allocations = || {
            let before = USE.get().0;
            load.call::<Function>(text).unwrap();
            USE.get().0 - before
        };
        // Some rounds also grow the runtime's tables.
        let least = (0..8).map(|_| allocations()).min().unwrap();
        assert!(least <= most, "{least} allocations for {text}");
    }
}

#[test]
fn a_long_chunk_leaves_no_buffers_behind() {
    let before = BYTES.get();
    Lua::new().load("x = { 1, f(2), y = 3 }\n".repeat(10_000)).into_function().unwrap();
    let kept = BYTES.get().wrapping_sub(before).cast_signed();
    assert!(kept <= 32 << 10, "{kept} bytes");
}

#[test]
fn throws_leave_nothing_allocated() {
    in_every_mode(|lua, _| {
        let pass_on = lua.create_function(|_, inner: Function| inner.call::<()>(()))?;
        let function = lua.load("(...)(function() error({}) end)").into_function()?;
        let held = || {
            (0..HOT * 4).for_each(|_| assert!(function.call::<()>(&pass_on).is_err()));
            lua.gc_collect().map(|()| USE.get().1)
        };
        let (warm, later) = (held().and(held())?, held()?);
        // The heap may still be taking its few chunks.
        assert!(later - warm < 10, "{warm} allocations became {later}");
        Ok(())
    });
}

#[test]
fn a_new_runtime_is_small_and_maps_no_code() {
    let before = BYTES.get();
    let lua = Lua::new();
    let taken = BYTES.get().wrapping_sub(before);
    assert!(taken <= 64 << 10, "{taken} bytes");
    lua.load("local sum = 1 + 1").exec().unwrap();
    assert_eq!(lua.jit_stats().mapped_bytes, 0);
}

#[test]
fn a_dropped_runtime_frees_everything_despite_cycles_through_handles() {
    let round = || {
        let lua = Lua::new();
        let (globals, copy) = (lua.globals(), lua.globals());
        lua.globals().set("size", lua.create_function(move |_, ()| Ok(globals.raw_len())).unwrap()).unwrap();
        lua.globals().set("cursor", Cursor(0)).unwrap();
        lua.set_warning_function(move |_, text, _| copy.set("warning", text));
        lua.set_app_data(lua.globals());
        drop(lua);
        USE.get().1
    };
    assert_eq!(round(), round());
}
