//! Sharing a runtime between threads.

use perilune::{Function, UserDataRefMut};

use crate::support::{HOT, in_every_mode, run};
use crate::userdata::Account;

#[test]
fn threads_take_turns_on_one_runtime() {
    in_every_mode(|lua, _| {
        let account = lua.create_userdata(Account(0))?;
        let source = "local account = ...; return function(n) account.balance = account.balance + 1; error({ n }) end";
        let function: Function = run(lua, source, &account)?;
        std::thread::scope(|threads| {
            for function in vec![function; 4] {
                threads.spawn(move || {
                    for number in 0..HOT / 4 {
                        let error = function.call::<()>(number).unwrap_err();
                        assert_eq!(error.thrown().unwrap().value::<Vec<usize>>(lua).unwrap(), [number]);
                    }
                });
            }
        });
        let borrowed = account.borrow::<Account>()?;
        assert_eq!(std::thread::spawn(move || borrowed.0).join().unwrap(), HOT as i64);
        Ok(())
    });
}

#[test]
fn a_host_function_can_wait_for_a_thread_that_ends_a_borrow() {
    in_every_mode(|lua, _| {
        let add_elsewhere = lua.create_function(|_, mut account: UserDataRefMut<Account>| {
            std::thread::spawn(move || account.0 += 1).join().unwrap();
            Ok(())
        })?;
        let source = "local add, account = ...; add(account) add(account) return account:close()";
        assert_eq!(run::<i64>(lua, source, (add_elsewhere, Account(5)))?, 7);
        Ok(())
    });
}
