//! Host types: their members, and the borrows of their values.

use perilune::{
    AnyUserData, Error, Function, Lua, MetaMethod, ObjectLike, Result, UserData, UserDataFields, UserDataMethods,
    UserDataRef, UserDataRefMut, Value,
};

use crate::support::{HOT, cause, everywhere, in_every_mode, message, run};

#[derive(Clone, Debug, PartialEq)]
pub struct Account(pub i64);

impl UserData for Account {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field("LIMIT", 100);
        fields.add_field("EMPTY", Self(0));
        fields.add_field_method_get("balance", |_, account| Ok(account.0));
        fields.add_field_method_set("balance", |_, account, balance| {
            account.0 = balance;
            Ok(())
        });
        fields.add_field_function_get("note", |_, account| account.user_value::<Value>());
        fields.add_field_function_set("note", |_, account, note: Value| account.set_user_value(note));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_function("new", |_, balance| Ok(Self(balance)));
        methods.add_method("inspect", |_, _, visit: Function| visit.call::<Value>(()));
        methods.add_method_mut("update", |_, _, visit: Function| visit.call::<Value>(()));
        methods.add_method_mut("absorb", |_, account, mut other: UserDataRefMut<Self>| {
            account.0 += std::mem::take(&mut other.0);
            Ok(())
        });
        methods.add_method_once("close", |_, account, ()| Ok(account.0));
        methods.add_meta_method(MetaMethod::ToString, |_, account, ()| Ok(format!("${}", account.0)));
        methods.add_meta_method(MetaMethod::Mul, |_, account, factor: i64| Ok(Self(account.0 * factor)));
        methods.add_meta_function(MetaMethod::Add, |_, (left, right): (UserDataRef<Self>, UserDataRef<Self>)| {
            Ok(Self(left.0 + right.0))
        });
    }
}

#[test]
fn scripts_use_fields_methods_and_metamethods() {
    everywhere(|lua| {
        let source = "local Account = ...
            local a, b = Account.new(1), Account.new(2)
            a.balance, a.note = a.balance + Account.LIMIT, { 'memo' }
            a:absorb(b)
            return tostring(a + a + Account.EMPTY), b.balance, a.note[1], getmetatable(a)";
        let outcome: (String, i64, String, Value) = run(lua, source, lua.create_proxy::<Account>()?)?;
        assert_eq!(outcome, ("$206".into(), 0, "memo".into(), Value::Boolean(false)));
        Ok(())
    });
}

#[test]
fn hot_code_tells_one_host_type_from_another() {
    struct Other;

    impl UserData for Other {
        fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
            fields.add_field("balance", -1);
        }
    }

    in_every_mode(|lua, _| {
        let sum: Function = run(
            lua,
            "return function(it, count) local sum = 0; for _ = 1, count do sum = sum + it.balance end; return sum end",
            (),
        )?;
        assert_eq!(sum.call::<usize>((Account(2), HOT))?, HOT * 2);
        assert_eq!(sum.call::<i64>((Other, 3))?, -3);
        Ok(())
    });
}

#[test]
fn misuse_of_a_member_names_the_cause() {
    everywhere(|lua| {
        for (source, expected) in [
            (
                "a.inspect()",
                "bad argument `self` to `Account.inspect`: error converting Lua nil to userdata \
                 (expected userdata of type 'Account'); a method is called with ':'",
            ),
            (
                "return 2 * a",
                "bad argument `self` to `Account.__mul`: error converting Lua number to userdata \
                 (expected userdata of type 'Account')",
            ),
            (
                "a.inspect(io.stdout)",
                "bad argument `self` to `Account.inspect`: userdata is not expected type (expected userdata of type 'Account')",
            ),
            (
                "a:absorb(io.stdout)",
                "bad argument #2 to `Account.absorb`: expected userdata of type 'Account': userdata is not expected type",
            ),
            (
                "a:absorb({})",
                "bad argument #2 to `Account.absorb`: error converting Lua table to userdata (expected userdata of type 'Account')",
            ),
            ("a:inspect(1)", "bad argument #2 to `Account.inspect`: error converting Lua integer to function"),
            (
                "a:absorb(a)",
                "bad argument `self` to `Account.absorb`: error mutably borrowing userdata: it is already borrowed",
            ),
            (
                "a:update(function() return a.balance end)",
                "bad argument `self` to `Account.balance`: error borrowing userdata: it is already mutably borrowed",
            ),
            (
                "a:inspect(function() a:close() end)",
                "bad argument `self` to `Account.close`: error mutably borrowing userdata: it is already borrowed",
            ),
            ("a:close(); return a.balance", "userdata has been destructed"),
            ("a.missing = 1", "test:1: attempt to set an unknown field 'missing'"),
            ("a.LIMIT = 1", "test:1: attempt to set a read-only field 'LIMIT'"),
            (
                "a.balance = 0.5",
                "bad value assigned to `Account.balance`: error converting Lua number to i64 (not a whole number)",
            ),
            ("return -a", "test:1: attempt to perform arithmetic on a Account value (local 'a')"),
        ] {
            assert_eq!(message(run::<()>(lua, &format!("local a = ...; {source}"), Account(1))), expected);
        }
        Ok(())
    });
}

#[test]
fn a_borrow_ends_when_its_method_fails() {
    everywhere(|lua| {
        assert_eq!(
            run::<i64>(
                lua,
                "local a = ...; pcall(a.update, a, error); return a:inspect(function() return a.balance end)",
                Account(5)
            )?,
            5
        );
        Ok(())
    });
}

#[test]
fn the_host_borrows_and_takes_a_value() {
    everywhere(|lua| {
        let account = lua.create_userdata(Account(1))?;
        assert!(account.is::<Account>() && !account.is::<i64>() && account.type_name()? == "Account");
        assert!(matches!(account.borrow::<i64>(), Err(Error::UserDataTypeMismatch)));
        let shared = (account.borrow::<Account>()?, account.borrow::<Account>()?);
        assert!(matches!(cause(account.set("balance", 2)), Error::UserDataBorrowMutError));
        assert!(matches!(account.destroy(), Err(Error::UserDataBorrowMutError)));
        drop(shared);
        account.borrow_mut::<Account>()?.0 = 3;
        assert_eq!(account.take::<Account>()?, Account(3));
        assert!(!account.is::<Account>() && matches!(account.take::<Account>(), Err(Error::UserDataDestructed)));
        Ok(())
    });
}

#[test]
fn a_borrow_outlasts_the_collection_of_its_userdata() {
    everywhere(|lua| {
        let text = lua.create_any_userdata(String::from("kept"))?.borrow::<String>()?;
        lua.gc_collect()?;
        assert_eq!(*text, "kept");
        Ok(())
    });
}

#[test]
fn a_foreign_type_gets_members_and_its_own_index_comes_last() {
    everywhere(|lua| {
        lua.register_userdata_type::<Vec<String>>(|registry| {
            registry.add_field_method_get("length", |_, list| Ok(list.len()));
            registry.add_meta_method(MetaMethod::Index, |_, list, index: usize| Ok(list.get(index - 1).cloned()));
            registry.add_meta_method_mut(MetaMethod::NewIndex, |_, list, (index, item): (usize, String)| {
                list.insert(index - 1, item);
                Ok(())
            });
        })?;
        let list = lua.create_any_userdata(Vec::<String>::new())?;
        let outcome: (usize, String, Value) =
            run(lua, "local list = ...; list[1] = 'a'; return list.length, list[1], list[2]", &list)?;
        assert_eq!(outcome, (1, "a".into(), Value::Nil));
        assert_eq!(list.type_name()?, "Vec<String>");
        Ok(())
    });
}

#[test]
fn a_type_may_not_define_gc() -> Result<()> {
    let lua = Lua::new();
    let outcome = lua.register_userdata_type::<u8>(|registry| registry.add_meta_method("__gc", |_, _, ()| Ok(())));
    assert!(matches!(outcome, Err(Error::MetaMethodRestricted(_))));
    assert!(lua.create_any_userdata(0_u8)?.metatable()?.set("__gc", true).is_err());
    Ok(())
}

#[test]
fn a_userdata_of_the_library_is_no_host_type() -> Result<()> {
    let lua = Lua::new();
    let file: AnyUserData = lua.load("io.stdout").eval()?;
    assert!(file.type_id().is_none() && file.type_name()? == "FILE*");
    assert!(matches!(file.set_user_value(1), Err(Error::UserDataTypeMismatch)));
    Ok(())
}

#[test]
fn a_missing_key_is_nil_unless_the_type_has_only_getters() {
    everywhere(|lua| {
        assert!(run::<bool>(lua, "local a = ...; return a.optional == nil and a[1] == nil", Account(1))?);
        lua.register_userdata_type::<u8>(|registry| {
            registry.add_field_method_get("value", |_, byte| Ok(*byte));
            registry.add_field_method_set("secret", |_, _, _: Value| Ok(()));
        })?;
        lua.register_userdata_type::<u16>(|registry| registry.add_field_method_get("value", |_, word| Ok(*word)))?;
        let (byte, word) = (lua.create_any_userdata(1_u8)?, lua.create_any_userdata(1_u16)?);
        assert_eq!(message(byte.get::<Value>("other")), "attempt to get an unknown field 'other'");
        assert_eq!(message(byte.get::<Value>("secret")), "attempt to get a write-only field 'secret'");
        assert_eq!(message(word.set("value", 2)), "attempt to set a read-only field 'value'");
        Ok(())
    });
}

#[test]
fn an_index_beside_methods_may_yield() {
    everywhere(|lua| {
        let pause: Function = lua.load("function(_, key, value) return coroutine.yield(value or key) end").eval()?;
        lua.register_userdata_type::<u8>(|registry| {
            registry.add_method("get", |_, byte, ()| Ok(*byte));
            registry.add_field_method_set("own", |_, _, _: Value| Ok(()));
            registry.add_meta_field(MetaMethod::Index, pause.clone());
            registry.add_meta_field(MetaMethod::NewIndex, pause);
        })?;
        let source = "local it = ...
            local next = coroutine.wrap(function() it.own, it.other = 1, 'written'; return it.key + it:get() end)
            return next(), next(), next(40)";
        let outcome: (String, String, i64) = run(lua, source, lua.create_any_userdata(2_u8)?)?;
        assert_eq!(outcome, ("written".into(), "key".into(), 42));
        Ok(())
    });
}

#[test]
fn a_destroyed_userdata_says_so_whatever_is_asked() -> Result<()> {
    let lua = Lua::new();
    let account = lua.create_userdata(Account(1))?;
    account.destroy()?;
    for outcome in [account.destroy(), account.metatable().map(drop), account.borrow::<u8>().map(drop)] {
        assert!(matches!(outcome, Err(Error::UserDataDestructed)));
    }
    Ok(())
}
