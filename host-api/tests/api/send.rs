//! Sharing a runtime between threads.

use perilune::Function;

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
