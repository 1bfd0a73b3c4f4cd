//! How values and errors show.

use std::time::Duration;

use perilune::{Error, ErrorContext, Lua, MetaMethod, Result, Table, UserDataMethods, Value};

use crate::support::{in_every_mode, run};

#[test]
fn the_alternate_form_shows_what_a_table_holds() -> Result<()> {
    let lua = Lua::new();
    let table: Table = run(&lua, r#"return { 'a', [0.5] = true, list = { 1, {} }, ['a b'] = '\xff' }"#, ())?;
    let expected = r#"{
  [0.5] = true,
  [1] = "a",
  ["a b"] = b"\xff",
  list = {
    1,
    {},
  },
}"#;
    assert_eq!(format!("{table:#?}"), expected);
    assert_eq!(format!("{table:?}"), format!("Table(Ref({:p}))", table.to_pointer()));
    Ok(())
}

#[test]
fn showing_a_cycle_or_a_deep_table_ends() -> Result<()> {
    let lua = Lua::new();
    let cycle: Table = run(&lua, "local it = {}; it.it = it; return it", ())?;
    assert_eq!(format!("{cycle:#?}"), format!("{{\n  it = table: {:p},\n}}", cycle.to_pointer()));
    let show_deep = || {
        let lua = Lua::new();
        let deep: Table = run(&lua, "local it = {}; for _ = 1, 1e5 do it = { it } end; return it", ()).unwrap();
        format!("{deep:#?}")
    };
    assert!(std::thread::Builder::new().stack_size(256 << 10).spawn(show_deep)?.join().unwrap().contains("table: 0x"));
    Ok(())
}

#[test]
fn a_userdata_shows_as_its_type_says() -> Result<()> {
    let lua = Lua::new();
    lua.register_userdata_type::<u8>(|registry| {
        registry.add_meta_method(MetaMethod::ToString, |_, _, ()| Ok("plain"));
        registry.add_meta_method(MetaMethod::ToDebugString, |_, byte, ()| Ok(format!("byte {byte}")));
    })?;
    assert_eq!(format!("{:#?}", Value::UserData(lua.create_any_userdata(7_u8)?)), "byte 7");
    assert!(format!("{:#?}", lua.create_any_userdata(vec![7_u8])?).starts_with("Vec<u8>: 0x"));
    Ok(())
}

#[test]
fn a_note_has_a_line_of_its_own() {
    let error = Error::runtime("no disk").context("while saving");
    assert_eq!(error.to_string(), "while saving\nruntime error: no disk");
    assert_eq!(error.message(), "while saving: no disk");
}

#[test]
fn the_traceback_of_a_callback_error_is_text_too() -> Result<()> {
    let lua = Lua::new();
    let fail = lua.create_function(|_, ()| Err::<(), _>(Error::runtime("no")))?;
    let Err(Error::CallbackError { traceback, .. }) = run::<()>(&lua, "(...)()", fail) else { panic!("no failure") };
    assert_eq!(traceback.lines().last(), Some("\ttest:1: in main chunk"));
    Ok(())
}

#[test]
fn a_halt_says_where_the_script_was() {
    in_every_mode(|lua, _| {
        let source = "coroutine.wrap(function()\n local _ <close> = nil\n while true do end\n end)()";
        let error = lua.with_timeout(Duration::from_millis(200), || run::<()>(lua, source, ())).unwrap_err();
        assert_eq!(error.to_string(), "time limit exceeded (last at test:3)");
        let handle = lua.interrupt_handle();
        let interrupt = lua.create_function(move |_, ()| {
            handle.interrupt();
            Ok(())
        })?;
        let error = run::<()>(lua, "local interrupt = ...\n while true do interrupt() end", interrupt).unwrap_err();
        assert_eq!(error.to_string(), "interrupted (last at test:2)");
        assert_eq!(lua.last_halt_position().as_deref(), Some("test:2"));
        Ok(())
    });
}
