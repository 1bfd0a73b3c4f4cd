//! Lending borrowed data.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use perilune::{AnyUserData, Error, Result, UserData, UserDataMethods};

use crate::support::{Drops, OnDrop, cause, everywhere, message, run};
use crate::userdata::Account;

#[test]
fn a_scoped_function_borrows_and_then_expires() {
    everywhere(|lua| {
        let (count, drops) = (Rc::new(Cell::new(0)), Drops::default());
        lua.scope(|scope| {
            let (count, token) = (&count, drops.token());
            let bump = scope.create_function(move |_, ()| Ok((count.replace(count.get() + 1), size_of_val(&token))))?;
            run::<()>(lua, "bump = ...; bump(); bump()", bump)
        })?;
        assert_eq!((count.get(), drops.count()), (2, 1));
        assert!(matches!(cause(run::<()>(lua, "bump()", ())), Error::CallbackDestructed));
        Ok(())
    });
}

#[test]
fn lent_userdata_keep_to_their_kind_of_borrow_and_then_expire() {
    everywhere(|lua| {
        let (shared, mut exclusive) = (Account(1), Account(2));
        lua.scope(|scope| {
            let lent = (scope.create_userdata_ref(&shared)?, scope.create_userdata_ref_mut(&mut exclusive)?);
            assert!(matches!(lent.0.borrow::<Account>(), Err(Error::UserDataScoped)));
            assert!(matches!(lent.1.take::<Account>(), Err(Error::UserDataScoped)));
            assert_eq!(lent.1.borrow_scoped(|account: &Account| account.0)?, 2);
            run::<()>(lua, "shared, exclusive = ...; exclusive.balance = shared.balance + 10", lent)?;
            assert!(matches!(cause(run::<()>(lua, "shared.balance = 0", ())), Error::UserDataBorrowMutError));
            Ok(())
        })?;
        assert_eq!(exclusive, Account(11));
        assert!(matches!(cause(run::<()>(lua, "return exclusive.balance", ())), Error::UserDataDestructed));
        assert!(matches!(
            lua.globals().get::<AnyUserData>("shared")?.borrow::<Account>(),
            Err(Error::UserDataDestructed)
        ));
        Ok(())
    });
}

#[test]
fn a_method_of_a_borrowing_type_takes_only_its_own_value() {
    struct Log<'a>(&'a mut Vec<String>);

    impl UserData for Log<'_> {
        fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
            methods.add_method_mut("add", |_, log, line| {
                log.0.push(line);
                Ok(())
            });
        }
    }

    everywhere(|lua| {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        let outcome = lua.scope(|scope| {
            let logs = (scope.create_userdata(Log(&mut first))?, scope.create_userdata(Log(&mut second))?);
            run::<()>(lua, "local first, second = ...; first:add('one'); first.add(second, 'two')", logs)
        });
        assert!(matches!(cause(outcome), Error::UserDataTypeMismatch));
        assert_eq!((first, second), (vec![String::from("one")], vec![]));
        Ok(())
    });
}

#[test]
fn everything_expires_though_the_body_or_a_destructor_panics() {
    everywhere(|lua| {
        for body_panics in [true, false] {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                lua.scope(|scope| -> Result<()> {
                    lua.globals().set("lent", scope.create_function(|_, ()| Ok(()))?)?;
                    if body_panics {
                        resume_unwind(Box::new(()));
                    }
                    scope.add_destructor(|| resume_unwind(Box::new(())));
                    Ok(())
                })
            }));
            assert!(outcome.is_err());
            assert!(matches!(cause(run::<()>(lua, "lent()", ())), Error::CallbackDestructed));
        }
        Ok(())
    });
}

#[test]
fn nothing_is_made_while_a_scope_ends() {
    everywhere(|lua| {
        lua.scope(|scope| {
            let late = OnDrop(|| lua.globals().set("late", message(scope.create_function(|_, ()| Ok(())))).unwrap());
            scope.create_function(move |_, ()| Ok(size_of_val(&late))).map(drop)
        })?;
        assert_eq!(lua.globals().get::<String>("late")?, "the scope has ended");
        Ok(())
    });
}
