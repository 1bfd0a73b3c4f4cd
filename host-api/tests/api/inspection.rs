//! `inspect_stack`.

use perilune::debug::Debug;
use perilune::{Function, Result};

use crate::support::{HOT, everywhere, in_every_mode, run};

fn describe(call: &Debug) -> String {
    let (names, source) = (call.names(), call.source());
    let (kind, name) = (names.name_what.unwrap_or("?"), names.name.unwrap_or("?".into()));
    let tail = if call.is_tail_call() { " tail" } else { "" };
    format!("{} {}:{} {kind} {name}{tail}", source.what, source.short_src.unwrap(), call.current_line().unwrap_or(0))
}

#[test]
fn every_level_is_the_same_whether_or_not_it_is_inlined() {
    in_every_mode(|lua, _| {
        let levels = lua.create_function(|lua, ()| {
            Ok((0..).map_while(|level| lua.inspect_stack(level, describe)).collect::<Vec<_>>().join(", "))
        })?;
        let source = "local levels, count = ...
            local it = {}
            function it:inner() return (levels()) end
            local function middle() return (it:inner()) end
            local function outer() return middle() end
            local last
            for _ = 1, count do last = outer() end
            return last";
        let expected = "C [C]:0 upvalue levels, Lua test:3 method inner, Lua test:4 ? ? tail, main test:7 ? ?";
        assert_eq!(run::<String>(lua, source, (levels, HOT))?, expected);
        assert!(lua.inspect_stack(0, |_| ()).is_none());
        Ok(())
    });
}

#[test]
fn a_closure_that_was_never_allocated_can_be_had() {
    in_every_mode(|lua, _| {
        let caller = lua.create_function(|lua, wanted: bool| {
            Ok(lua.inspect_stack(1, |call| wanted.then(|| call.function())).flatten())
        })?;
        let source = "local caller, count = ...
            for i = 1, count do
                local found = (function(ask) return caller(ask) or i end)(i == count)
                if i == count then return found end
            end";
        assert_eq!(run::<Function>(lua, source, (caller, HOT))?.call::<usize>(false)?, HOT);
        Ok(())
    });
}

#[test]
fn a_call_tells_what_its_function_takes() {
    everywhere(|lua| {
        let shape = lua.create_function(|lua, ()| -> Result<_> {
            let (stack, lines) = lua.inspect_stack(1, |call| (call.stack(), call.source().last_line_defined)).unwrap();
            Ok((stack.num_upvalues, stack.num_params, stack.is_vararg, lines))
        })?;
        let source = "local shape = ...; return (function(a, b, ...) return shape()\nend)()";
        assert_eq!(run::<(u8, u8, bool, usize)>(lua, source, shape)?, (1, 2, true, 2));
        Ok(())
    });
}
