//! Tables, functions, strings and coroutines.

use perilune::{
    Error, Function, IntoLua, Lua, MultiValue, ObjectLike, Result, Table, Thread, ThreadStatus, Value, Variadic,
};

use crate::support::{HOT, cause, everywhere, in_every_mode, message, run};

#[test]
fn a_sequence_can_be_edited() {
    everywhere(|lua| {
        let table = lua.create_sequence_from([1, 2, 3])?;
        table.push(4)?;
        table.raw_insert(1, 0)?;
        table.raw_remove(3)?;
        assert_eq!(table, [0, 1, 3, 4]);
        assert_eq!((table.pop::<i64>()?, table.raw_pop::<i64>()?, table.len()?), (4, 3, 2));
        assert_eq!(message(table.raw_insert(4, 0)), "index out of bounds: 4");
        assert_eq!(message(table.remove(0)), "index out of bounds: 0");
        table.set("key", true)?;
        table.clear()?;
        assert!(table.is_empty() && table.pop::<Value>()?.is_nil());
        assert!(message(table.set(Value::Nil, 1)).contains("index is nil"));
        assert!(message(table.raw_set(f64::NAN, 1)).contains("index is NaN"));
        Ok(())
    });
}

#[test]
fn only_the_raw_methods_ignore_metamethods() {
    everywhere(|lua| {
        let source = "return setmetatable({}, {
            __index = function(_, key) return key .. '!' end, __newindex = function(t, key, value) rawset(t, key, value * 2) end,
            __len = function() return 9 end, __eq = function() return true end })";
        let table: Table = run(lua, source, ())?;
        table.set("doubled", 2)?;
        table.raw_set("plain", 2)?;
        assert_eq!((table.get::<i64>("doubled")?, table.get::<i64>("plain")?), (4, 2));
        assert_eq!((table.get::<String>("a")?, table.raw_get::<Option<String>>("a")?), ("a!".into(), None));
        assert_eq!((table.len()?, table.raw_len()), (9, 0));
        assert!(table.equals(&lua.create_table()?)? && table != lua.create_table()?);
        Ok(())
    });
}

#[test]
fn a_metatable_that_a_conversion_sets_applies_to_that_access() {
    /// Converts to a string, and makes the first table forward to the second.
    struct Forwarding<'a>(&'a Table, &'a Table);

    impl IntoLua for Forwarding<'_> {
        fn into_lua(self, lua: &Lua) -> Result<Value> {
            self.0.set_metatable(Some(lua.create_table_from([("__index", self.1), ("__newindex", self.1)])?))?;
            "moon".repeat(20).into_lua(lua)
        }
    }

    everywhere(|lua| {
        let (store, text) = (lua.create_table()?, "moon".repeat(20));
        let [keyed, valued, pushed, read] = [(); 4].map(|()| lua.create_table().unwrap());
        keyed.set(Forwarding(&keyed, &store), 7)?;
        valued.set("name", Forwarding(&valued, &store))?;
        pushed.push(Forwarding(&pushed, &store))?;
        assert_eq!(read.get::<i64>(Forwarding(&read, &store))?, 7);
        assert_eq!((store.get::<String>("name")?, store.get::<String>(1)?), (text.clone(), text));
        assert!([keyed, valued, pushed].iter().all(Table::is_empty));
        Ok(())
    });
}

#[test]
fn garbage_is_collected_before_a_table_is_refused_room() -> Result<()> {
    let lua = Lua::new();
    lua.gc_stop();
    let table = lua.create_sequence_from(0..1 << 16)?;
    drop(lua.create_string(vec![b'x'; 8 << 20])?);
    lua.set_memory_limit(lua.used_memory() + (256 << 10))?;
    table.raw_insert(1, "moon".repeat(20))?;
    assert_eq!((table.get::<String>(1)?, table.raw_len()), ("moon".repeat(20), (1 << 16) + 1));
    Ok(())
}

#[test]
fn a_traversal_allows_removing_keys() {
    everywhere(|lua| {
        let (table, mut sum): (Table, i64) = (run(lua, "return { 1, 2, a = 3, [0.5] = 4, [{}] = 5 }", ())?, 0);
        table.for_each(|key: Value, value: i64| {
            sum += value;
            table.set(key, Value::Nil)
        })?;
        assert_eq!((sum, table.is_empty()), (15, true));
        Ok(())
    });
}

#[test]
fn hot_code_sees_what_the_host_changes() {
    in_every_mode(|lua, _| {
        lua.globals().set("step", 1)?;
        let change =
            lua.create_function(|lua, index: usize| if index == HOT { lua.globals().set("step", 2) } else { Ok(()) })?;
        let source =
            "local change, count = ...; local sum = 0; for i = 1, count do change(i); sum = sum + step end; return sum";
        assert_eq!(run::<usize>(lua, source, (change, HOT + 9))?, HOT - 1 + 20);
        let read: Function = lua.load("function() return step end").eval()?;
        (0..HOT).try_for_each(|_| read.call::<()>(()))?;
        lua.globals().set("step", 3)?;
        assert_eq!(read.call::<i64>(())?, 3);
        Ok(())
    });
}

#[test]
fn missing_values_are_nil_and_extra_ones_are_dropped() {
    everywhere(|lua| {
        let echo = lua.create_function(|_, values: MultiValue| Ok(values))?;
        assert_eq!(echo.call::<(i64, Option<i64>)>(1)?, (1, None));
        assert_eq!(echo.call::<i64>((1, 2, 3))?, 1);
        assert_eq!(echo.call::<(i64, Variadic<i64>)>((1, (2, 3)))?.1[..], [2, 3]);
        Ok(())
    });
}

#[test]
fn a_call_carries_many_values_but_not_too_many() -> Result<()> {
    let lua = Lua::new();
    assert_eq!(run::<usize>(&lua, "return select('#', ...)", Variadic::from_iter(0..50_000))?, 50_000);
    assert!(matches!(run::<()>(&lua, "", Variadic::from_iter(0..1_000_000)), Err(Error::StackError)));
    Ok(())
}

#[test]
fn a_bound_function_keeps_its_arguments_and_can_yield() {
    everywhere(|lua| {
        let join: Function = lua.load("function(...) return table.concat({ ... }, coroutine.yield()) end").eval()?;
        let thread = lua.create_thread(join.bind(("a", "b"))?.bind("c")?)?;
        thread.resume::<()>("d")?;
        assert_eq!(thread.resume::<String>("-")?, "a-b-c-d");
        Ok(())
    });
}

#[test]
fn a_mutable_callback_refuses_to_run_inside_itself() {
    everywhere(|lua| {
        let function =
            lua.create_function_mut(|_, inner: Option<Function>| inner.map_or(Ok(()), |inner| inner.call(())))?;
        assert!(matches!(cause(function.call::<()>(&function)), Error::RecursiveMutCallback));
        function.call(())
    });
}

#[test]
fn a_coroutine_goes_through_its_statuses() {
    everywhere(|lua| {
        let probe = lua.create_function(|lua, outer: Thread| {
            assert!(matches!(outer.resume::<()>(()), Err(Error::CoroutineUnresumable)));
            Ok(outer.is_normal() && lua.current_thread().is_running())
        })?;
        let body =
            lua.load("coroutine.yield(coroutine.wrap(...)(coroutine.running())); error('died', 0)").into_function()?;
        let thread = lua.create_thread(body)?;
        assert!(thread.resume::<bool>(probe)? && thread.is_resumable());
        let error = thread.resume::<()>(()).unwrap_err();
        assert_eq!((error.message(), error.traceback().unwrap().frames().len()), ("died".into(), 2));
        assert_eq!(thread.status(), ThreadStatus::Error);
        assert!(matches!(thread.resume::<()>(()), Err(Error::CoroutineUnresumable)));
        thread.reset(lua.load("return 1, 2, 3").into_function()?)?;
        assert_eq!((thread.resume::<(i64, i64, i64)>(())?, thread.status()), ((1, 2, 3), ThreadStatus::Finished));
        Ok(())
    });
}

#[test]
fn resetting_a_coroutine_closes_its_variables() {
    everywhere(|lua| {
        let source =
            "local guard <close> = setmetatable({}, { __close = function() closed = true end }); coroutine.yield()";
        let body = lua.load(source).into_function()?;
        let thread = lua.create_thread(body.clone())?;
        thread.resume::<()>(())?;
        thread.reset(body.clone())?;
        assert!(lua.globals().get::<bool>("closed")?);
        assert_eq!(message(lua.current_thread().reset(body)), "cannot reset a running thread");
        Ok(())
    });
}

#[test]
fn an_object_is_used_as_a_script_would() {
    everywhere(|lua| {
        let object: Table = run(lua, "return { n = 2, times = function(self, k) return self.n * k end }", ())?;
        assert_eq!(object.call_method::<i64>("times", 21)?, 42);
        assert_eq!(message(object.call_method::<()>("n", ())), "attempt to call a number value (function 'n')");
        Ok(())
    });
}

#[test]
fn values_compare_and_print_as_in_lua() -> Result<()> {
    let lua = Lua::new();
    assert_eq!(Value::Integer(1), Value::Number(1.0));
    assert_ne!(Value::Integer(i64::MAX), Value::Number(i64::MAX as f64));
    assert_eq!(Value::Number(1e15).to_string()?, "1e+15");
    let bytes = lua.create_string(b"a\xff")?;
    assert!(bytes.to_str().is_err() && bytes == b"a\xff" && bytes.to_string_lossy() == "a\u{fffd}");
    Ok(())
}

#[test]
fn a_path_leads_through_nested_tables() -> Result<()> {
    let lua = Lua::new();
    let root: Table = run(&lua, "return { servers = { { ['a \"b\"'] = 1 } } }", ())?;
    assert_eq!(root.get_path::<i64>(r#"servers[1]["a \"b\""]"#)?, 1);
    assert!(root.get_path::<Value>("servers[2]?.name")?.is_nil());
    assert_eq!(message(root.get_path::<Value>("servers[2].name")), "attempt to index a nil value with key 'name'");
    assert_eq!(message(root.get_path::<Value>("servers[x]")), "invalid path 'servers[x]' near '[x]'");
    Ok(())
}
