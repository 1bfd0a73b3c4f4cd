//! The events of coroutines that the host makes and resumes.

use perilune::thread::{ThreadEvent, ThreadTriggers};
use perilune::{Error, Lua, Result};

use crate::support::{Log, everywhere, message};

#[test]
fn the_host_hears_of_its_own_creations_resumes_and_yields() {
    everywhere(|lua| {
        let (log, write) = Log::with_writer();
        let all = ThreadTriggers::ON_CREATE | ThreadTriggers::ON_RESUME | ThreadTriggers::ON_YIELD;
        lua.set_thread_event_callback(all, move |lua, event| {
            lua.create_thread(lua.load("").into_function()?)?.resume::<()>(())?;
            write(match event {
                ThreadEvent::Create(_) => "create".into(),
                ThreadEvent::Yield(thread) => message(thread.resume::<()>(())),
                _ => "resume".into(),
            });
            Ok(())
        });
        let thread =
            lua.create_thread(lua.load("coroutine.wrap(os.time)() coroutine.yield(1) return 2").into_function()?)?;
        assert_eq!([thread.resume::<i64>(())?, thread.resume(())?], [1, 2]);
        let refusal = "cannot resume a thread from within its own event callback";
        assert_eq!(log.take(), ["create", "resume", refusal, "resume"]);
        Ok(())
    });
}

#[test]
fn a_refused_resume_leaves_the_coroutine_as_it_was() -> Result<()> {
    let lua = Lua::new();
    lua.set_thread_event_callback(ThreadTriggers::ON_RESUME, |_, _| Err(Error::runtime("not now")));
    let thread = lua.create_thread(lua.load("return ...").into_function()?)?;
    assert_eq!(message(thread.resume::<()>(1)), "not now");
    lua.remove_thread_event_callback();
    assert_eq!(thread.resume::<i64>(2)?, 2);
    Ok(())
}
