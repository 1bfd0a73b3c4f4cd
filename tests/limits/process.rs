//! What the system does to the whole process: refusing memory or code, and forking.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use perilune::{Error, JitMode, Lua};

const HOT_LOOP: &str = "local sum = 0 for i = 1, 2500 do sum = sum + i end assert(sum == 2500 * 2501 // 2)";

/// Runs the calling test again in a process of its own, and there runs `test`.
fn in_own_process(test: impl FnOnce()) {
    const MARK: &str = "PERILUNE_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let output = Command::new(program).args(["--exact", thread.name().unwrap()]).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{}\n{report}", output.status);
}

/// Lets the process map only so many more bytes.
fn allow_addresses(bytes: u64) {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
    setrlimit(Resource::RLIMIT_AS, pages * 4096 + bytes, getrlimit(Resource::RLIMIT_AS).unwrap().1).unwrap();
}

fn mappings() -> usize {
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

fn was_refused(lua: &Lua, reason: &str) -> bool {
    lua.jit_stats().discarded.iter().any(|refusal| refusal.0 == reason)
}

#[test]
fn code_still_runs_after_the_system_has_forbidden_more() {
    in_own_process(|| {
        let lua = Lua::new();
        let warm = "function each(n, f) local sum = 0 for i = 1, n do sum = sum + f(i) end return sum end
            for _ = 1, 5000 do each(2, math.abs) each(2, function(x) return x end) end";
        lua.load(warm).exec().unwrap();
        // SAFETY: this option takes four integers.
        if unsafe { libc::prctl(libc::PR_SET_MDWE, 1_u64, 0_u64, 0_u64, 0_u64) } != 0 {
            return eprintln!("this kernel cannot forbid new code");
        }
        for lua in [lua, Lua::new()] {
            lua.load(warm).exec().unwrap();
            assert_eq!(lua.load("each(5000, function(x) return x * 2 end)").eval::<i64>().unwrap(), 5000 * 5001);
            assert!(was_refused(&lua, "the system refused executable memory"));
        }
    });
}

#[test]
fn hot_runtimes_take_few_addresses_and_mappings() {
    in_own_process(|| {
        let before = mappings();
        allow_addresses(100 << 20);
        let runtimes: Vec<_> = (0..300).map(|_| Lua::new()).collect();
        for lua in &runtimes {
            lua.load(HOT_LOOP).exec().unwrap();
            assert_eq!(lua.jit_stats().compiled_functions, 1);
        }
        assert!(mappings() - before < 3 * runtimes.len());
    });
}

#[test]
fn a_refused_mapping_means_interpreting_until_there_is_room() {
    in_own_process(|| {
        let lua = Lua::new();
        for (room, compiled) in [(0, 0), (100 << 20, 1)] {
            allow_addresses(room);
            lua.load(HOT_LOOP).exec().unwrap();
            assert_eq!(lua.jit_stats().compiled_functions, compiled);
        }
        assert!(was_refused(&lua, "there was no room for more code"));
    });
}

#[test]
fn small_functions_share_pages_and_mappings() {
    in_own_process(|| {
        let (lua, before) = (Lua::new(), mappings());
        lua.set_jit_mode(JitMode::Eager).unwrap();
        let source = "local all = {}
            for i = 1, 2000 do all[i] = load('return tostring(... + ' .. i .. ')') all[i](0) end
            for i = 1, 2000 do assert(all[i](1) == tostring(i + 1)) end";
        lua.load(source).exec().unwrap();
        let stats = lua.jit_stats();
        let code: usize = stats.units.iter().map(|unit| unit.code_bytes).sum();
        assert!(stats.compiled_functions > 2000 && stats.mapped_bytes < code * 3 / 2);
        assert!(mappings() - before < 30 + stats.mapped_bytes / (16 << 10));
    });
}

#[test]
fn code_still_runs_when_the_process_is_short_of_mappings() {
    let limit: usize = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap().trim().parse().unwrap();
    in_own_process(|| {
        let lua = Lua::new();
        lua.set_jit_mode(JitMode::Eager).unwrap();
        let (compiled, mut taken) =
            (lua.load(HOT_LOOP).into_function().unwrap(), Vec::with_capacity(limit.min(1 << 21)));
        compiled.call::<()>(()).unwrap();
        // Neighbours that differ in their permissions are not merged.
        for protection in [libc::PROT_NONE, libc::PROT_READ].into_iter().cycle().take(taken.capacity()) {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: the system chooses the address.
            let page = unsafe { libc::mmap(std::ptr::null_mut(), 1, protection, flags, -1, 0) };
            taken.extend((page != libc::MAP_FAILED).then_some(page));
        }
        let is_short = taken.len() < taken.capacity();
        for page in taken.into_iter().rev().take(20) {
            lua.load(HOT_LOOP).exec().unwrap();
            compiled.call::<()>(()).unwrap();
            // SAFETY: nothing uses the page.
            unsafe { libc::munmap(page, 1) };
        }
        assert_eq!(was_refused(&lua, "there was no room for more code"), is_short);
    });
}

/// Runs `test` in a forked child, and says whether it passed.
fn passes_in_child(test: impl FnOnce()) -> bool {
    let mut status = -1;
    // SAFETY: the child takes no lock but the allocator's and those under test, and ends without returning.
    unsafe {
        match libc::fork() {
            0 => {
                // It only keeps a child that hangs from outliving the tests.
                libc::alarm(120);
                libc::_exit(catch_unwind(AssertUnwindSafe(test)).is_err().into())
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    status == 0
}

fn assert_times_out(lua: &Lua) {
    let outcome = lua.with_timeout(Duration::from_millis(5), || lua.load("while true do end").exec());
    assert!(matches!(outcome, Err(Error::TimedOut)));
}

#[test]
fn time_limits_hold_in_a_forked_child_and_in_its_own() {
    in_own_process(|| {
        let lua = Lua::new();
        assert_times_out(&lua);
        assert!(passes_in_child(|| {
            assert_times_out(&lua);
            assert!(passes_in_child(|| assert_times_out(&Lua::new())));
        }));
        assert_times_out(&lua);
    });
}

#[test]
fn a_limit_that_was_set_before_a_fork_holds_in_the_child() {
    in_own_process(|| {
        let lua = Lua::new();
        lua.set_time_limit(Some(Duration::from_millis(200))).unwrap();
        // This leaves an alarm, which the next call would rely on.
        _ = lua.load("return").exec();
        assert!(passes_in_child(|| assert!(matches!(lua.load("while true do end").exec(), Err(Error::TimedOut)))));
    });
}

#[test]
fn a_fork_is_safe_while_another_thread_sets_alarms() {
    in_own_process(|| {
        let (lua, is_done) = (Lua::new(), AtomicBool::new(false));
        assert_times_out(&lua);
        let has_passed = std::thread::scope(|threads| {
            threads.spawn(|| {
                let lua = Lua::new();
                // Each alarm is earlier than the last, and so replaces it.
                for seconds in (1..u64::from(u32::MAX)).rev().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    lua.with_timeout(Duration::from_secs(seconds), || Ok(())).unwrap();
                }
            });
            let has_passed = (0..30).all(|_| passes_in_child(|| assert_times_out(&lua)));
            is_done.store(true, Ordering::Relaxed);
            has_passed
        });
        assert!(has_passed);
    });
}
