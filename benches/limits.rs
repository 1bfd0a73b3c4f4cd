//! What limits cost, and how soon they act: `cargo bench --bench limits [-- AWFY_FOLDER]`.
//!
//! The folder is `benchmarks/Lua` of Are-We-Fast-Yet. Without it, the cost of armed limits is left out.

use std::path::Path;
use std::time::{Duration, Instant};

use perilune::{Budget, Error, Function, HookTriggers, JitMode, Lua, Result, VmState};

const ROUNDS: usize = 5;
const INTERRUPTS: usize = 200;
const AMPLE: Duration = Duration::from_secs(3600);
const HOT_LOOP: &str = "local sum = 0 while true do for step = 1, 1000 do sum = (sum + step * step) % 1000003 end end";

fn main() -> Result<()> {
    // This comes first, since it reads the process's peak.
    million_coroutines()?;
    latencies()?;
    short_calls()?;
    count_hooks()?;
    let folder = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    folder.map_or(Ok(()), |folder| armed_cost(Path::new(&folder)))
}

fn arm(lua: &Lua) -> Result<()> {
    lua.set_memory_limit(2 << 30)?;
    lua.set_time_limit(Some(AMPLE))
}

fn million_coroutines() -> Result<()> {
    let lua = Lua::new();
    lua.set_stdout(std::io::sink())?;
    lua.load(include_str!("../tests/limits/scripts/million-live-coroutines.lua")).exec()?;
    print!("A million suspended coroutines: {} MB in the heap", lua.used_memory() / 1_000_000);
    #[cfg(target_os = "linux")]
    {
        use nix::sys::resource::{UsageWho, getrusage};
        print!(
            ", {} MB resident",
            getrusage(UsageWho::RUSAGE_SELF).map_err(Error::external)?.max_rss() * 1024 / 1_000_000
        );
    }
    println!();
    Ok(())
}

fn report_latencies(what: &str, measure: impl FnMut() -> Duration) {
    let mut delays: Vec<_> = std::iter::repeat_with(measure).take(INTERRUPTS).collect();
    delays.sort();
    let [median, high, worst] = [INTERRUPTS / 2, INTERRUPTS * 99 / 100 - 1, INTERRUPTS - 1].map(|rank| delays[rank]);
    println!("{what}: median {median:.1?}, 99th percentile {high:.1?}, worst {worst:.1?}");
}

fn latencies() -> Result<()> {
    let (lua, warm_up) = (Lua::new(), Duration::from_millis(5));
    let spin = lua.load(HOT_LOOP).into_function()?;
    report_latencies("From an interrupt to the call's return", || {
        let handle = lua.interrupt_handle();
        let interrupter = std::thread::spawn(move || {
            std::thread::sleep(warm_up);
            let sent = Instant::now();
            handle.interrupt();
            sent
        });
        assert!(matches!(spin.call::<()>(()), Err(Error::Interrupted)));
        Instant::now() - interrupter.join().expect("the thread does not panic")
    });
    report_latencies("From a deadline to the call's return", || {
        let deadline = Instant::now() + warm_up;
        assert!(matches!(lua.with_deadline(deadline, || spin.call::<()>(())), Err(Error::TimedOut)));
        deadline.elapsed()
    });
    let mut task = spin.start::<()>(())?;
    report_latencies("From the end of a slice to its return", || {
        let end = Instant::now() + warm_up;
        assert!(task.resume(Budget::Time(warm_up)).is_ok_and(|outcome| outcome.is_pending()));
        end.elapsed()
    });
    Ok(())
}

fn short_calls() -> Result<()> {
    const CALLS: u32 = 2_000_000;
    let lua = Lua::new();
    let empty: Function = lua.load("function() end").eval()?;
    let time = || {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| empty.call::<()>(())).map(|()| start.elapsed() / CALLS)
    };
    let free = time()?;
    arm(&lua)?;
    println!("An empty call: {free:?}, and {:?} under a time limit", time()?);
    Ok(())
}

fn count_hooks() -> Result<()> {
    const WORK: &str = "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
        local sum = fib(29) for step = 1, 5000000 do sum = (sum + step * step) % 1000003 end";
    let time = |mode, period| {
        let run = |_| {
            let lua = Lua::new();
            lua.set_jit_mode(mode)?;
            lua.set_hook(HookTriggers::new().every_nth_instruction(period), |_, _| Ok(VmState::Continue))?;
            let start = Instant::now();
            lua.load(WORK).exec().map(|()| start.elapsed().as_secs_f64())
        };
        (0..ROUNDS).map(run).try_fold(f64::INFINITY, |best, time| time.map(|time| best.min(time)))
    };
    let free = time(JitMode::default(), 0)?;
    print!("Calls and a loop, against no hook: {:.1}x interpreted", time(JitMode::Off, 0)? / free);
    for period in [100, 1000, 10_000, 100_000] {
        print!(", {:.1}x with a count hook of {period}", time(JitMode::default(), period)? / free);
    }
    println!();
    Ok(())
}

fn run_awfy(folder: &Path, name: &str, size: &str, is_armed: bool) -> Result<Duration> {
    let lua = Lua::new();
    lua.set_stdout(std::io::sink())?;
    lua.load("package.path = ... .. '/?.lua'").call::<()>(folder.to_string_lossy())?;
    lua.globals().set("arg", [name, "1", size])?;
    let harness = lua.load(folder.join("harness.lua")).into_function()?;
    if is_armed {
        arm(&lua)?;
    }
    let start = Instant::now();
    harness.call::<()>(()).map(|()| start.elapsed())
}

fn armed_cost(folder: &Path) -> Result<()> {
    println!("\nThe best of {ROUNDS} interleaved rounds, without and with a time limit and a memory limit:");
    let sizes = include_str!("../scripts/bench/awfy-sizes.tsv").lines().filter_map(|line| line.split_once('\t'));
    let mut ratios = Vec::new();
    for (name, size) in sizes.filter(|(_, size)| size.parse::<u32>().is_ok()) {
        let mut best = [Duration::MAX; 2];
        for turn in (0..ROUNDS).flat_map(|round| [round % 2, 1 - round % 2]) {
            best[turn] = best[turn].min(run_awfy(folder, name, size, turn == 1)?);
        }
        let ratio = best[1].div_duration_f64(best[0]);
        println!("{name:<12}{:>10.1?}{:>10.1?}{:>+8.1}%", best[0], best[1], (ratio - 1.0) * 100.0);
        ratios.push(ratio.ln());
    }
    println!("Geometric mean: {:+.1}%", (ratios.iter().sum::<f64>() / ratios.len() as f64).exp_m1() * 100.0);
    Ok(())
}
