//! Derived fields that are numbers or booleans, which compiled code reaches without a call.

#![forbid(unsafe_code)]

use perilune::{AnyUserData, Function, JitMode, UserData};

use crate::support::{HOT, in_every_mode, message, run};

#[derive(Clone, Debug, Default, PartialEq, UserData)]
struct Gauges {
    is_on: bool,
    level: u8,
    offset: i32,
    count: u32,
    total: i64,
    size: u64,
    ratio: f32,
    mass: f64,
}

/// Gives a function that copies its second argument to a field and reads that back, once that has become hot with `usual`.
const HOT_COPY: &str = "local gauges, field, usual, count = ...
    local copy = load(('return function(it, value) it.%s = value return it.%s end'):format(field, field))()
    for _ = 1, count do copy(gauges, usual) end
    return copy";

#[test]
fn hot_code_changes_each_field_and_no_other() {
    in_every_mode(|lua, mode| {
        let gauges = lua.create_userdata(Gauges::default())?;
        let source = "local it, count = ...
            for i = 1, count do
              it.is_on, it.level, it.offset, it.count = not it.is_on, (it.level + 1) % 256, it.offset - 3, it.count + 800000
              it.total, it.size, it.ratio, it.mass = it.total - (1 << 40), it.size + (1 << 41), it.ratio + 0.1, i
            end";
        run::<()>(lua, source, (&gauges, HOT + 1))?;
        let count = HOT as i64 + 1;
        let expected = Gauges {
            is_on: true,
            level: count as u8,
            offset: -3 * count as i32,
            count: 800_000 * count as u32,
            total: -(count << 40),
            size: (count as u64) << 41,
            ratio: (0..count).fold(0.0, |sum, _| (f64::from(sum) + 0.1) as f32),
            mass: count as f64,
        };
        assert_eq!(*gauges.borrow::<Gauges>()?, expected);
        assert_eq!(lua.jit_stats().compiled_functions > 0, mode != JitMode::Off);
        Ok(())
    });
}

#[test]
fn hot_code_converts_and_refuses_as_the_accessor_does() {
    in_every_mode(|lua, _| {
        let cases = [
            ("is_on", "true", "0", Ok("true")),
            ("is_on", "true", "nil", Ok("false")),
            ("level", "1", "256", Err("out of range")),
            ("level", "1", "-1", Err("out of range")),
            ("level", "1", "'7'", Ok("7")),
            ("offset", "1", "1 << 31", Err("out of range")),
            ("offset", "1", "-(1 << 31)", Ok("-2147483648")),
            ("count", "1", "1 << 32", Err("out of range")),
            ("total", "1", "2.0", Ok("2")),
            ("total", "1", "2.5", Err("not a whole number")),
            ("size", "1", "-1", Err("out of range")),
            ("size", "1", "2 ^ 63", Ok("9.2233720368548e+18")),
            ("ratio", "0.5", "math.huge", Ok("inf")),
            ("mass", "0.5", "3", Ok("3.0")),
            ("mass", "0.5", "{}", Err("expected number")),
        ];
        for (field, usual, odd, expected) in cases {
            let gauges = lua.create_userdata(Gauges::default())?;
            let copy: Function = run(lua, HOT_COPY, (&gauges, field, lua.load(usual).eval::<perilune::Value>()?, HOT))?;
            let outcome =
                run::<String>(lua, &format!("local copy, it = ...; return tostring(copy(it, {odd}))"), (copy, gauges));
            match expected {
                Ok(text) => assert_eq!(outcome?, text, "{field} = {odd}"),
                Err(reason) => assert!(message(outcome).contains(reason), "{field} = {odd}"),
            }
        }
        Ok(())
    });
}

#[test]
fn hot_code_respects_borrows_and_types() {
    in_every_mode(|lua, _| {
        let refused = |spoil: &dyn Fn(&AnyUserData, &Function) -> perilune::Result<i64>| {
            let gauges = lua.create_userdata(Gauges::default())?;
            let copy: Function = run(lua, HOT_COPY, (&gauges, "total", 1, HOT))?;
            perilune::Result::Ok(message(spoil(&gauges, &copy)))
        };
        assert!(refused(&|it, copy| it.borrow::<Gauges>().and_then(|_borrow| copy.call((it, 2))))?.contains("borrow"));
        assert!(refused(&|it, copy| it.take::<Gauges>().and_then(|_| copy.call((it, 2))))?.contains("destructed"));
        assert!(refused(&|_, copy| copy.call((lua.create_proxy::<Gauges>()?, 2)))?.contains("self"));
        let lent = Gauges::default();
        assert!(
            refused(&|_, copy| lua.scope(|scope| copy.call((scope.create_userdata_ref(&lent)?, 2))))?
                .contains("borrow")
        );
        Ok(())
    });
}
