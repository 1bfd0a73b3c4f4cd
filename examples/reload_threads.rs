//! Workers with a runtime each share one module. A new version is compiled once, and each applies it between two requests.
//! Run `cargo run --example reload_threads`.

use std::sync::mpsc::{self, Receiver};
use std::thread;

use perilune::{Function, Lua, Module, Registry};

const WORKERS: usize = 3;

fn pricing(discount: u32) -> perilune::Result<Module> {
    let source = format!(
        "local M, served = {{}}, 0
         local DISCOUNT <const> = {discount}
         function M.price(amount)
             served = served + 1
             return amount * (100 - DISCOUNT) // 100, served
         end
         return M"
    );
    Module::compile("pricing", source)
}

fn work(registry: &Registry, requests: Receiver<i64>, mut answer: impl FnMut(String)) -> perilune::Result<()> {
    let lua = Lua::new();
    lua.require_from(registry)?;
    let price: Function = lua.load("require('pricing').price").eval()?;
    for amount in requests {
        let reloads: String = lua.apply(registry)?.iter().map(|report| format!(" (after {report})")).collect();
        let (price, served): (i64, i64) = price.call(amount)?;
        answer(format!("request {served} costs {price}{reloads}"));
    }
    Ok(())
}

fn main() -> perilune::Result<()> {
    let registry = &Registry::new();
    registry.publish(pricing(0)?);
    thread::scope(|scope| {
        let (answers, inbox) = mpsc::channel();
        let start = |worker| {
            let ((queue, requests), answers) = (mpsc::channel(), answers.clone());
            let answer = move |text| _ = answers.send(format!("worker {worker}: {text}"));
            (queue, scope.spawn(move || work(registry, requests, answer)))
        };
        let (queues, workers): (Vec<_>, Vec<_>) = (1..=WORKERS).map(start).unzip();
        drop(answers);
        for discount in [0, 10, 25] {
            registry.publish(pricing(discount)?);
            let asked = queues.iter().filter(|queue| queue.send(200).is_ok()).count();
            inbox.iter().take(asked).for_each(|answer| println!("{answer}"));
        }
        drop(queues);
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })
}
