//! What an error holds, and how it looks to scripts and to the host.

use std::fmt;

use perilune::{Error, ErrorContext, Function, JitMode, Lua, LuaOptions, Result, StdLib, Table, Value};

use crate::support::{HOT, everywhere, in_every_mode, message, run, runtime};

#[derive(Debug, PartialEq)]
enum Storage {
    Missing,
    Corrupt,
}

impl fmt::Display for Storage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "storage is {self:?}")
    }
}

impl std::error::Error for Storage {}

fn install(lua: &Lua) -> Result<()> {
    let fetch = |_: &Lua, is_missing| {
        Err::<(), _>(Error::external(if is_missing { Storage::Missing } else { Storage::Corrupt }))
    };
    lua.globals().set("fetch", lua.create_function(fetch)?)?;
    lua.globals().set("host", lua.create_function(|_, inner: Function| inner.call::<()>(()))?)
}

#[test]
fn a_rust_error_survives_any_nesting_in_one_layer() {
    everywhere(|lua| {
        install(lua)?;
        let source =
            "host(function() coroutine.wrap(function() host(function() error(select(2, pcall(fetch))) end) end)() end)";
        let error = run::<()>(lua, source, ()).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&Storage::Corrupt));
        assert!(matches!(&error, Error::CallbackError { cause, .. } if matches!(**cause, Error::ExternalError(_))));
        assert!(error.chain().any(|cause| cause.is::<Storage>()));
        Ok(())
    });
}

#[test]
fn a_script_can_print_concatenate_and_compare_a_rust_error() {
    everywhere(|lua| {
        install(lua)?;
        let source = "local _, caught = pcall(fetch, true)
            local _, again = pcall(host, function() error(caught) end)
            return tostring(caught), '<' .. caught .. 1, caught.message, caught.kind, caught == again";
        let (text, joined, field, kind, is_same): (String, String, String, String, bool) = run(lua, source, ())?;
        assert_eq!(
            [text, joined, field, kind],
            ["storage is Missing", "<storage is Missing1", "storage is Missing", "external"]
        );
        assert!(is_same);
        assert_eq!(
            message(run::<()>(lua, "return select(2, pcall(fetch)) .. {}", ())),
            "attempt to concatenate a table value"
        );
        Ok(())
    });
}

#[test]
fn a_script_can_catch_one_kind_and_rethrow_the_rest() {
    everywhere(|lua| {
        install(lua)?;
        lua.set_error_kind(|error: &Storage| format!("{error:?}"));
        let source =
            "local _, caught = pcall(fetch, ...); if caught.kind ~= 'Missing' then error(caught) end; return 'default'";
        assert_eq!(run::<String>(lua, source, true)?, "default");
        assert_eq!(run::<String>(lua, source, false).unwrap_err().downcast_ref(), Some(&Storage::Corrupt));
        Ok(())
    });
}

#[test]
fn a_traceback_is_the_same_in_every_mode_cold_and_hot() {
    const SOURCE: &str = "local object = {}
local function small(n) if n < 0 then string.rep() end return n end
function object:method(n) return small(n) + 1 end
function global(n) return object:method(n) + 1 end
local function tail(n) return global(n) end
return function(n)
  host(function() tail(n) end)
end";
    const EXPECTED: &str = "stack traceback:
\t[C]: in function 'string.rep'
\ttest:2: in upvalue 'small'
\ttest:3: in method 'method'
\ttest:4: in function <test:4>
\t(...tail calls...)
\ttest:7: in function <test:7>
\t[C]: in function 'host'
\ttest:7: in function <test:6>";
    in_every_mode(|lua, _| {
        install(lua)?;
        let function: Function = run(lua, SOURCE, ())?;
        for _ in 0..3 {
            assert_eq!(function.call::<()>(-1).unwrap_err().traceback().unwrap().to_string(), EXPECTED);
            (0..HOT).try_for_each(|n| function.call::<()>(n))?;
        }
        Ok(())
    });
}

#[test]
fn a_frame_gives_its_chunk_line_name_and_source_after_the_runtime_has_gone() {
    let error =
        run::<()>(&runtime(JitMode::default()), "local function f()\r\n  return nil + 1\r\nend\nf()", ()).unwrap_err();
    let frames: Vec<_> = error.traceback().unwrap().frames().collect();
    let described: Vec<_> = frames.iter().map(|frame| (frame.chunk().unwrap(), frame.line(), frame.name())).collect();
    assert_eq!(described, [("test".into(), Some(2), Some("f".into())), ("test".into(), Some(4), None)]);
    assert_eq!(frames[0].source_line(), Some(&b"  return nil + 1"[..]));
}

#[test]
fn a_deep_traceback_leaves_out_its_middle() {
    in_every_mode(|lua, _| {
        let error =
            run::<()>(lua, "local function f(n) if n == 0 then error('deep') end f(n - 1) end f(997)", ()).unwrap_err();
        let traceback = error.traceback().unwrap();
        assert_eq!(traceback.frames().len() + traceback.omitted(), 1000);
        assert_eq!(traceback.to_string().lines().nth(11), Some("\t...\t(skipping 979 levels)"));
        assert!(traceback.to_string().ends_with("in main chunk"));
        Ok(())
    });
}

#[test]
fn a_caught_error_does_not_lend_its_traceback_to_the_next() {
    everywhere(|lua| {
        install(lua)?;
        let error = run::<()>(lua, "pcall(host, function() error('same', 0) end)\nerror('same', 0)", ()).unwrap_err();
        assert_eq!(error.traceback().unwrap().frames().filter_map(|frame| frame.line()).collect::<Vec<_>>(), [2]);
        Ok(())
    });
}

#[test]
fn a_thrown_value_is_described_as_lua_does() {
    everywhere(|lua| {
        for (thrown, expected) in [
            ("'text'", "test:1: text"),
            ("1.5", "1.5"),
            ("nil", "(error object is a nil value)"),
            ("{}", "(error object is a table value)"),
            ("setmetatable({}, { __tostring = function() return 'custom' end })", "custom"),
            ("setmetatable({}, { __tostring = error })", "(error object is a table value)"),
        ] {
            assert_eq!(message(run::<()>(lua, &format!("error({thrown})"), ())), expected);
        }
        Ok(())
    });
}

#[test]
fn an_error_that_holds_a_table_can_leave_its_thread_and_outlive_its_runtime() {
    let lua = runtime(JitMode::default());
    let error = run::<()>(&lua, "error({})", ()).unwrap_err();
    assert!(matches!(error.thrown().unwrap().value::<Table>(&Lua::new()), Err(Error::MismatchedLua)));
    drop(lua);
    let boxed: Box<dyn std::error::Error + Send + Sync> = error.into();
    assert!(std::thread::spawn(move || boxed.to_string()).join().unwrap().contains("table value"));
}

#[test]
fn a_thrown_table_lives_exactly_as_long_as_its_error() {
    everywhere(|lua| {
        let error =
            run::<()>(lua, "error(setmetatable({}, { __gc = function() collected = true end }))", ()).unwrap_err();
        lua.gc_collect()?;
        assert!(!lua.globals().get::<bool>("collected")?);
        std::thread::spawn(move || drop(error)).join().unwrap();
        lua.gc_collect()?;
        assert!(lua.globals().get::<bool>("collected")?);
        Ok(())
    });
}

#[test]
fn a_table_thrown_in_another_runtime_arrives_as_a_host_error() {
    everywhere(|lua| {
        let foreign = run::<()>(&runtime(JitMode::Off), "error({})", ()).unwrap_err();
        let fail = lua.create_function(move |_, ()| Err::<(), _>(foreign.clone()))?;
        assert!(run::<Value>(lua, "return select(2, pcall(...))", fail)?.is_error());
        Ok(())
    });
}

#[test]
fn errors_work_with_anyhow_in_both_directions() {
    let lua = Lua::new();
    let fail = lua
        .create_function(|_, ()| Err::<(), _>(anyhow::Error::new(Storage::Missing).context("loading").into()))
        .unwrap();
    let outcome = || -> anyhow::Result<()> { Ok(fail.call(())?) };
    let error = outcome().unwrap_err();
    assert!(error.to_string().starts_with("loading"));
    assert!(error.chain().any(|cause| cause.is::<Storage>()));
}

#[test]
fn a_note_is_shown_before_its_cause() {
    let error = Error::external(Storage::Missing).context("first").context("loading");
    assert_eq!(error.message(), "loading: storage is Missing");
    assert_eq!(error.downcast_ref(), Some(&Storage::Missing));
}

#[test]
fn a_syntax_error_says_whether_more_input_could_help() {
    let lua = Lua::new();
    for (source, expected) in [("if true then", true), ("x = = 1", false)] {
        let error = run::<()>(&lua, source, ()).unwrap_err();
        assert!(matches!(error, Error::SyntaxError { incomplete_input, .. } if incomplete_input == expected));
        assert!(error.message().starts_with("test:1:"));
    }
}

#[test]
fn a_wrong_argument_is_named_with_its_position_and_function() {
    everywhere(|lua| {
        lua.globals().set("area", lua.create_function(|_, (width, height): (u8, u8)| Ok(width * height))?)?;
        let expected = "bad argument #2 to `area`: error converting Lua table to u8 (expected number or string coercible to number)";
        assert_eq!(message(run::<()>(lua, "area(1, {})", ())), expected);
        assert_eq!(run::<String>(lua, "return tostring(select(2, pcall(area, 1, {})))", ())?, expected);
        Ok(())
    });
}

#[test]
fn text_errors_have_mluas_form_only_at_the_outermost_call() -> Result<()> {
    let lua = Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().text_errors(true))?;
    install(&lua)?;
    let Err(Error::RuntimeError(text)) = run::<()>(&lua, "error('boom')", ()) else { panic!("it is not text") };
    assert_eq!(text, "test:1: boom\nstack traceback:\n\t[C]: in function 'error'\n\ttest:1: in main chunk");
    assert_eq!(run::<String>(&lua, "return select(2, pcall(host, function() error('boom', 0) end))", ())?, "boom");
    Ok(())
}

#[test]
fn a_traceback_can_name_functions_by_their_modules() -> Result<()> {
    let script = "local ab = {} package.loaded.ab = ab
        function ab.f(n) if n > 0 then ab.f(n - 1) end error 'bad' end
        function ab.g() ab.f(200) end ab.g()";
    for (is_on, shown) in [(true, "function 'ab.g'"), (false, "field 'g'")] {
        let lua = Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().text_errors(false).module_names(is_on))?;
        let error = lua.load(script).exec().unwrap_err();
        let outer = error.traceback().unwrap().frames().nth_back(1).unwrap();
        assert!(outer.to_string().ends_with(shown), "{outer}");
        assert_eq!(outer.name().as_deref(), Some("g"));
    }
    Ok(())
}
