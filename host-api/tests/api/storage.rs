//! Where the values of userdata and the bodies of functions live, and when they are dropped.

use perilune::{AnyUserData, Error, Function, Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, Value};

use crate::support::{Drops, HOT, everywhere, in_every_mode, run};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Point(f64, f64);

impl UserData for Point {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("x", |_, point| Ok(point.0));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("y", |_, point, ()| Ok(point.1));
        methods.add_meta_method(MetaMethod::Mul, |_, point, factor: f64| Ok(Self(point.0 * factor, point.1)));
    }
}

#[test]
fn values_of_any_size_and_alignment_come_back_whole() {
    #[derive(Debug, PartialEq)]
    #[repr(align(64))]
    struct Aligned(u8);

    everywhere(|lua| {
        let (small, large) = (lua.create_any_userdata([1_u8; 3])?, lua.create_any_userdata([2_u64; 500])?);
        let (aligned, empty) = (lua.create_any_userdata(Aligned(3))?, lua.create_any_userdata(())?);
        small.set_user_value("beside it")?;
        lua.gc_collect()?;
        assert!(std::ptr::from_ref(&*aligned.borrow::<Aligned>()?).is_aligned());
        assert_eq!(small.user_value::<String>()?, "beside it");
        assert_eq!((small.take::<[u8; 3]>()?, large.take::<[u64; 500]>()?), ([1; 3], [2; 500]));
        assert_eq!((aligned.take::<Aligned>()?, empty.take::<()>()?), (Aligned(3), ()));
        assert!(matches!(small.take::<[u8; 3]>(), Err(Error::UserDataDestructed)));
        Ok(())
    });
}

#[test]
fn a_borrow_keeps_a_value_that_nothing_else_reaches() {
    everywhere(|lua| {
        let point = lua.create_userdata(Point(1.0, 2.0))?.borrow::<Point>()?;
        run::<()>(lua, "local p = ...; collectgarbage() for _ = 1, 300 do p = p * 3 end", Point(5.0, 6.0))?;
        assert_eq!(*point, Point(1.0, 2.0));
        Ok(())
    });
}

#[test]
fn a_value_that_is_borrowed_as_its_runtime_closes_is_dropped_by_its_last_borrow() {
    let (lua, drops) = (Lua::new(), Drops::default());
    let userdata = lua.create_any_userdata((drops.token(), String::from("kept"))).unwrap();
    let [first, second] = [(); 2].map(|()| userdata.borrow::<(crate::support::Token, String)>().unwrap());
    let point = lua.create_userdata(Point(1.0, 2.0)).unwrap().borrow_mut::<Point>().unwrap();
    drop((lua, first));
    assert_eq!((drops.count(), second.1.as_str(), point.1), (0, "kept", 2.0));
    drop(second);
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_small_value_counts_what_it_says_that_it_owns_until_it_dies() {
    let lua = Lua::new();
    let point = lua.create_userdata(Point(1.0, 2.0)).unwrap();
    point.set_heap_size(1 << 24).unwrap();
    assert!(lua.used_memory() > 1 << 24);
    drop(point);
    lua.gc_collect().unwrap();
    assert!(lua.used_memory() < 1 << 20);
}

#[test]
fn hot_code_follows_a_change_to_the_metatable_of_a_host_type() {
    in_every_mode(|lua, _| {
        let point = lua.create_userdata(Point(1.0, 2.0))?;
        let change = lua.create_function(|lua, point: AnyUserData| {
            point.metatable()?.set("__mul", lua.create_function(|_, ()| Ok(Point(10.0, 0.0)))?)
        })?;
        let source = "local p, change, count = ...
            local sum = 0
            for i = 1, 2 * count do
              sum = sum + (p * 2).x + p:y()
              if i == count then change(p) end
            end
            return sum";
        assert_eq!(run::<usize>(lua, source, (point, change, HOT))?, HOT * (4 + 12));
        Ok(())
    });
}

#[test]
fn one_hot_access_serves_tables_and_userdata() {
    in_every_mode(|lua, _| {
        let source = "local p, count = ...
            local all, sum = { p, { x = 10, y = function() return 20 end } }, 0
            for i = 1, 3 * count do
              local it = all[i > count and i % 2 + 1 or 1]
              sum = sum + it.x + it:y()
            end
            return sum";
        assert_eq!(run::<usize>(lua, source, (Point(1.0, 2.0), HOT))?, HOT * (2 * 3 + 30));
        Ok(())
    });
}

#[test]
fn a_function_keeps_what_it_captures_whatever_its_size() {
    everywhere(|lua| {
        let (drops, small, large) = (Drops::default(), [3_i64; 2], [4_i64; 100]);
        let token = drops.token();
        let functions: [Function; 3] = [
            lua.create_function(move |_, ()| Ok(small[1]))?,
            lua.create_function(move |_, ()| Ok(large.iter().sum::<i64>()))?,
            lua.create_function(move |_, ()| Ok(std::hint::black_box(&token)).map(|_| 5))?,
        ];
        let source = "local all = ...; collectgarbage() return all[1]() + all[2]() + all[3]()";
        assert_eq!((run::<i64>(lua, source, functions)?, drops.count()), (408, 0));
        lua.gc_collect()?;
        assert_eq!(drops.count(), 1);
        Ok(())
    });
}

#[test]
fn handles_that_are_made_after_the_runtime_has_closed_keep_its_memory() {
    let weak = Lua::new().weak();
    let globals = weak.upgrade().globals();
    drop(weak);
    assert!(matches!(globals.clone().get::<Value>("print"), Err(Error::Closed)));
    assert!(!globals.is_empty());
}

#[test]
fn a_string_is_text_only_if_its_own_bytes_are() {
    everywhere(|lua| {
        let text = "é".repeat(200);
        let source = "local text = ...; local longer = text .. 'é' .. 'é'
            return longer, longer .. '\\xff', text:sub(2), longer .. 'é'";
        let strings: [Value; 4] = run::<(_, _, _, _)>(lua, source, text)?.into();
        for _ in 0..2 {
            assert_eq!(strings.clone().map(|string| lua.unpack::<String>(string).is_ok()), [true, false, false, true]);
        }
        Ok(())
    });
}
