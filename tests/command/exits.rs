//! What happens as the command ends.

use crate::run::perilune;
use crate::support::MODES;

const CLEANUP: &str = "
    kept = setmetatable({}, { __gc = function() print 'finalized' end })
    local guard <close> = setmetatable({}, { __close = function() print 'closed' end })";

#[test]
fn os_exit_sets_the_status_through_any_pcall_or_coroutine() {
    for mode in MODES {
        for (argument, code) in [("nil", 0), ("true", 0), ("false", 1), ("42", 42), ("7, true", 7)] {
            let script = format!("coroutine.wrap(pcall)(os.exit, {argument}) print 'reached'");
            let outcome = perilune([mode, "-e", &script]).finish();
            assert_eq!((outcome.code, outcome.output.as_str(), outcome.errors.as_str()), (Some(code), "", ""));
        }
    }
}

#[test]
fn os_exit_cleans_up_only_when_asked() {
    assert_eq!(perilune(["-e", &format!("{CLEANUP} os.exit(0)")]).output(), "");
    assert_eq!(perilune(["-e", &format!("{CLEANUP} os.exit(0, true)")]).output(), "closed\nfinalized\n");
}

#[test]
fn finalizers_run_at_the_end_and_after_an_error() {
    assert_eq!(perilune(["-e", CLEANUP]).output(), "closed\nfinalized\n");
    assert_eq!(perilune(["-e", &format!("{CLEANUP} error 'bad'")]).finish().output, "closed\nfinalized\n");
}

#[test]
fn a_last_finalizer_can_set_the_status() {
    let script = "kept = setmetatable({}, { __gc = function() os.exit(9) end })";
    assert_eq!(perilune(["-e", script]).finish().code, Some(9));
}

#[test]
fn buffered_writes_survive_every_ending() {
    for ending in ["", "os.exit(3)", "os.exit(3, true)", "error 'bad'"] {
        let outcome = perilune(["-e", &format!("io.open('log', 'w'):write 'kept' io.write 'shown' {ending}")]).finish();
        assert_eq!((outcome.file("log").as_str(), outcome.output.as_str()), ("kept", "shown"), "{ending}");
    }
}
