//! Host data and the collector: what is kept, what is dropped, and what may happen meanwhile.

use perilune::{
    AnyUserData, Error, FromLua, Function, GcIncParams, GcMode, Held, IntoLua, Lua, Result, Table, UserData,
    UserDataMethods, Value,
};

use crate::support::{Drops, OnDrop, Token, everywhere, in_every_mode, run};

/// Collects everything as it is converted, in either direction.
struct Collecting;

impl IntoLua for Collecting {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        run::<()>(lua, "local function deep(n) return n > 0 and not deep(n - 1) end deep(300)", ())?;
        lua.gc_collect().map(|()| Value::Integer(0))
    }
}

impl FromLua for Collecting {
    fn from_lua(_: Value, lua: &Lua) -> Result<Self> {
        Self.into_lua(lua).map(|_| Self)
    }
}

#[test]
fn values_survive_a_collection_in_the_conversion_of_their_neighbours() {
    everywhere(|lua| {
        let long = || "fresh ".repeat(20);
        let echo =
            lua.create_function(|_, (a, _, b): (String, Collecting, Vec<i64>)| Ok((a, Collecting, b, Collecting)))?;
        let (a, _, b, _): (String, Collecting, Vec<i64>, Collecting) =
            echo.call((long(), Collecting, vec![1, 2], Collecting))?;
        assert_eq!((a, b), (long(), vec![1, 2]));
        let table = lua.create_table()?;
        table.set(long(), Collecting)?;
        assert_eq!(table.get::<i64>(long())?, 0);
        Ok(())
    });
}

#[test]
fn a_host_that_runs_no_script_still_has_its_garbage_collected() -> Result<()> {
    let lua = Lua::new();
    for index in 0..200_000 {
        lua.create_table()?.set("key", format!("a string that is long enough not to be interned: {index}"))?;
    }
    assert!(lua.used_memory() < 8 << 20, "{} bytes", lua.used_memory());
    Ok(())
}

#[test]
fn a_drop_may_call_back_into_the_runtime() {
    in_every_mode(|lua, _| {
        let count: Function =
            run(lua, "drops = 0; return function() drops = drops + #{ {} }; collectgarbage() end", ())?;
        let make = lua
            .create_function(|lua, count: Function| lua.create_any_userdata(OnDrop(move || count.call(()).unwrap())))?;
        let source = "local make, count = ...; local sum = 0; for i = 1, 20000 do make(count); sum = sum + #{ i } end; return sum";
        assert_eq!(run::<i64>(lua, source, (make, count))?, 20000);
        lua.gc_collect()?;
        assert_eq!(lua.globals().get::<i64>("drops")?, 20000);
        Ok(())
    });
}

struct Button {
    handler: Option<Held<Function>>,
    _token: Token,
}

impl UserData for Button {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_function("on_click", |_, (button, handler): (AnyUserData, Function)| {
            button.borrow_mut::<Self>()?.handler = Some(button.hold(handler)?);
            Ok(())
        });
        methods.add_method("click", |_, button, ()| button.handler.as_ref().unwrap().get()?.call::<Value>(()));
    }
}

#[test]
fn a_cycle_through_a_held_value_or_a_user_value_is_collected() {
    everywhere(|lua| {
        let drops = Drops::default();
        let button = lua.create_userdata(Button { handler: None, _token: drops.token() })?;
        button.set_named_user_value("itself", [&button])?;
        let source = "local button = ...; button:on_click(function() return button end); collectgarbage(); return button:click() == button";
        assert!(run::<bool>(lua, source, button)?);
        lua.gc_collect()?;
        assert_eq!(drops.count(), 1);
        Ok(())
    });
}

#[test]
fn a_held_value_goes_with_its_holder_or_with_its_owner() {
    everywhere(|lua| {
        let (drops, owner) = (Drops::default(), lua.create_any_userdata(())?);
        let held = owner.hold(lua.create_any_userdata(drops.token())?)?;
        lua.gc_collect()?;
        assert_eq!(drops.count(), 0);
        drop(held);
        lua.gc_collect()?;
        assert_eq!(drops.count(), 1);
        let orphan: Held<Table> = owner.hold(lua.create_table()?)?;
        drop(owner);
        lua.gc_collect()?;
        assert!(matches!(orphan.get(), Err(Error::UserDataDestructed)));
        Ok(())
    });
}

#[test]
fn a_reported_size_makes_the_collector_keep_pace() {
    struct Image(#[allow(dead_code, reason = "it is only dropped")] Token);

    impl UserData for Image {
        fn heap_size(&self) -> usize {
            1 << 20
        }
    }

    in_every_mode(|lua, _| {
        let drops = Drops::default();
        (0..100).try_for_each(|_| lua.create_userdata(Image(drops.token())).map(drop))?;
        assert!(drops.count() >= 80, "{} dropped", drops.count());
        let (image, before) = (lua.create_userdata(Image(drops.token()))?, lua.used_memory());
        image.set_heap_size(usize::MAX)?;
        image.set_heap_size(3 << 20)?;
        assert!(lua.used_memory() > before + (1 << 20));
        Ok(())
    });
}

#[test]
fn the_registry_keeps_a_value_until_its_key_is_dropped() {
    everywhere(|lua| {
        let drops = Drops::default();
        let mut key = lua.create_registry_value(lua.create_any_userdata(drops.token())?)?;
        lua.gc_collect()?;
        assert_eq!(drops.count(), 0);
        lua.replace_registry_value(&mut key, "other")?;
        lua.gc_collect()?;
        assert_eq!((drops.count(), lua.registry_value::<String>(&key)?), (1, "other".into()));
        assert!(matches!(Lua::new().registry_value::<Value>(&key), Err(Error::MismatchedRegistryKey)));
        lua.set_named_registry_value("name", 7)?;
        assert_eq!(lua.named_registry_value::<i64>("name")?, 7);
        Ok(())
    });
}

#[test]
fn many_finalizers_run_in_batches_unless_a_collection_is_asked_for() {
    const SOURCE: &str = r#"
        local count, finalized, most, garbage = 40000, 0, 0, {}
        local Resource = { __gc = function() finalized = finalized + 1 end }
        local all = {}
        for index = 1, count do all[index] = setmetatable({}, Resource) end
        collectgarbage()
        all = nil
        while finalized < count // 2 do
          local before = finalized
          garbage[1] = { before }
          most = math.max(most, finalized - before)
        end
        assert(most < count // 4 and finalized < count)
        collectgarbage()
        return count - finalized
    "#;
    assert_eq!(run::<i64>(&Lua::new(), SOURCE, ()).unwrap(), 0);
}

#[test]
fn data_is_dropped_over_many_steps_and_each_once() {
    in_every_mode(|lua, _| {
        const COUNT: usize = 2000;
        lua.gc_set_mode(GcMode::Incremental(GcIncParams::default()));
        lua.gc_stop();
        let drops = Drops::default();
        (0..COUNT).try_for_each(|_| lua.create_any_userdata(drops.token()).map(drop))?;
        let mut kept = Vec::new();
        while drops.count() == 0 {
            lua.gc_step()?;
        }
        assert!(drops.count() < COUNT);
        while !lua.gc_step()? {
            kept.push(lua.create_any_userdata(drops.token())?);
        }
        assert_eq!(drops.count(), COUNT);
        Ok(())
    });
}
