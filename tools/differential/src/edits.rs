//! Generates games of several modules, edits them while they run, and compares each with a fresh start of its last version.
//!
//! The two must agree because a game's state only counts frames, which no edit changes. All that it shows is made from that state
//! and from what the edits do change: constants in a chain of modules, registrations, and the loops of coroutines and of the
//! main chunk. Some edits bring a typo, which the next one mends.

use std::cell::RefCell;
use std::fmt::Write;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use perilune::{JitMode, Lua, Module};

use crate::run::Way;

const MODULES: [&str; 4] = ["config", "rules", "actors", "main"];
/// The frames between two edits, and after the last.
const FRAMES: usize = 12;

/// What the game's host does. `show` takes a line of the current frame.
const ENGINE: &str = "local timers, lines = {}, {}
    function show(...) lines[#lines + 1] = table.concat({ ... }, ' ') end
    function every(period, action) timers[#timers + 1] = { period = period, action = action } return timers[#timers] end
    function cancel(timer) timer.action = function() end end
    function tick(frame) for _, timer in ipairs(timers) do if frame % timer.period == 0 then timer.action(frame) end end end
    function guard(name) return setmetatable({}, { __close = function() show('closed', name) end }) end
    function take_lines()
        local all = lines
        lines = {}
        table.sort(all)
        return table.concat(all, '; ')
    end";

/// A version of a game. Its text is made by a series of choices, of which an edit changes a few.
#[derive(Clone)]
struct Game {
    seed: u64,
    /// How often each choice has been edited.
    edits: [u64; 64],
    /// The place that has a typo, if any has.
    typo: Option<usize>,
}

impl Game {
    /// A number below `count` that edits change.
    fn edited(&self, choice: usize, count: usize) -> usize {
        Rng::with_seed(self.seed << 24 ^ (choice as u64) << 16 ^ self.edits[choice]).usize(..count)
    }

    /// One that they do not.
    fn fixed(&self, choice: u64, count: usize) -> usize {
        Rng::with_seed(!self.seed << 16 ^ choice).usize(..count)
    }

    fn pick<'a>(&self, choice: usize, options: &[&'a str]) -> &'a str {
        options[self.edited(choice, options.len())]
    }

    fn typo(&self, place: usize) -> &str {
        if self.typo == Some(place) { "typo()" } else { "" }
    }

    fn sources(&self) -> [String; 4] {
        let texts = [self.config(), self.rules(), self.actors(), self.main()];
        std::array::from_fn(|index| "\n".repeat(self.edited(index, 3)) + &texts[index])
    }

    fn config(&self) -> String {
        let [a, b, c, d] = [4, 5, 6, 7].map(|choice| 1 + self.edited(choice, 9));
        format!(
            "SCALE = {a}\nlocal BASE <const> = {b}\nlocal M = {{ speed = BASE * 2, size = {{ x = {c} }} }}\nM.name = 'n{d}'\nreturn M"
        )
    }

    fn rules(&self) -> String {
        let speed = self.pick(8, &["config.speed", "require('config').speed + SCALE", "config.size.x * config.speed"]);
        let (extra, bonus) = (self.pick(9, &["", "M.extra = MAX + size.x"]), self.edited(10, 9));
        format!(
            "local config = require 'config'
            local size, MAX = config.size, {speed}
            local M = {{ limit = MAX * 3, label = ('%s/%d'):format(config.name, MAX) }}
            M.area = size.x * SCALE {extra}
            function M.score(n) {} return n * MAX + {bonus} end
            return M",
            self.typo(0)
        )
    }

    fn actors(&self) -> String {
        let mut text = "local rules, hot, M = require 'rules', require 'perilune.hot', {}
            local TOP, score = rules.limit + rules.area, rules.score
            local function named(frame) show('named', frame, TOP) end\n"
            .to_owned();
        for timer in 0..3 {
            let [period, word] = [11 + timer, 14 + timer].map(|choice| 1 + self.edited(choice, 4));
            let action =
                format!("function(frame) show('timer{timer}', {word}, frame, rules.label, rules.extra or 0) end");
            let statement = match self.fixed(timer as u64, 4) {
                _ if self.edited(17 + timer, 4) == 0 => String::new(),
                _ if timer == 0 => format!("every({period}, {action})"),
                0 => format!("hot.undo(cancel, every({period} + rules.limit % 2, named))"),
                1 => format!("if 'timer{timer}' then every({period}, {action}) end"),
                _ => format!("local timer{timer} = every({period}, {action})"),
            };
            _ = writeln!(text, "{statement}");
        }
        (0..3).for_each(|actor| _ = writeln!(text, "{}", self.actor(actor)));
        text + "return M"
    }

    fn actor(&self, actor: usize) -> String {
        let choice = |number: usize| 20 + actor * 10 + number;
        let (mut locals, mut shown) = (String::new(), String::new());
        let optional = [
            (format!("local step = {}", self.edited(choice(0), 9)), "step"),
            ("local upper, length = name:upper(), #name > 1 and #name or 0".into(), "upper, length"),
            (format!("local function twice() return count * 2 + {} end", self.edited(choice(1), 9)), "twice()"),
        ];
        for (number, (local, value)) in optional.iter().enumerate() {
            if self.edited(choice(2 + number), 2) == 0 {
                (locals, shown) = (format!("{locals} {local}"), format!("{shown}, {value}"));
            }
        }
        let inner = self
            .pick(choice(5), &["", "for k = 1, 3 do sum = sum + k * TOP end", "sum = (function() return count end)()"]);
        let (factor, typo) = (self.edited(choice(6), 9), self.typo(1 + actor));
        let body = format!(
            "{typo} count = count + 1 local sum = 0 {inner}
            show(name, count * {factor}, sum, score(count), TOP{shown}) coroutine.yield()"
        );
        let variable = self.pick(choice(7), &["i", "j"]);
        let form = match self.fixed(10 + actor as u64, 6) {
            0 => self.pick(choice(8), &["while true do BODY end", "repeat BODY until count < 0"]),
            1 => "for I = 1, 1000 do BODY assert(I == count) end",
            2 => "for I in function(_, i) return i + 1 end, nil, 0, guard(name) do BODY assert(I == count) end",
            3 => "::again:: do BODY end goto again",
            4 => "while true do for I = 1, 5 do BODY end end",
            _ => "while true do for _, I in pairs { a = 1, b = 2, 3 } do BODY end end",
        };
        let (form, closed) =
            (form.replace('I', variable).replace("BODY", &body), ["", "local _ <close> = guard(name)"]);
        let closed = closed[self.fixed(20 + actor as u64, 2)];
        format!("function M.actor{actor}(name)\nlocal count = 0 {locals} {closed}\n{form}\nend")
    }

    fn main(&self) -> String {
        let (factor, last, typo) = (self.edited(50, 9), self.edited(51, 9), self.typo(4));
        let (local, value) = [("", "0"), ("local LIMIT = rules.limit + 1", "LIMIT")][self.edited(52, 2)];
        let form = ["while frame < FRAMES do BODY end", "for _ = 1, FRAMES do BODY end"][self.fixed(30, 2)];
        let body = format!(
            "{typo} rules.score(0) frame = frame + 1 tick(frame)
            for _, resume in ipairs(running) do resume() end
            show('main', frame * {factor}, {value}) end_frame()"
        );
        format!(
            "local rules, actors = require 'rules', require 'actors'
            local frame, running = 0, {{}}
            for i = 0, 2 do
                local actor = coroutine.wrap(actors['actor' .. i])
                running[i + 1] = function() actor('actor' .. i) end
            end
            {local}
            {}
            show('end', {last}) end_frame()",
            form.replace("BODY", &body)
        )
    }
}

/// The versions of the game of a seed. The first and the last have no typo.
fn versions(seed: u64) -> Vec<Game> {
    let (mut random, mut game) = (Rng::with_seed(seed), Game { seed, edits: [0; 64], typo: None });
    let mut all = vec![game.clone()];
    for _ in 0..random.usize(1..6) {
        (0..1 << random.u32(..5)).for_each(|_| game.edits[random.usize(..53)] += 1);
        all.push(Game { typo: Some(random.usize(..15)).filter(|&place| place < 5), ..game.clone() });
    }
    all
}

fn compile(game: &Game) -> perilune::Result<Vec<Module>> {
    MODULES.into_iter().zip(game.sources()).map(|(name, source)| Module::compile(name, source)).collect()
}

/// Runs `versions`, each for some frames and the last up to frame `frames`. Gives what each frame has shown.
fn play(versions: &[Game], frames: usize, (mode, stress): (JitMode, &str)) -> perilune::Result<Vec<String>> {
    let (lua, shown) = (Lua::new(), RefCell::new(Vec::new()));
    lua.set_jit_mode(mode)?;
    lua.set_stress(stress)?;
    lua.globals().set("FRAMES", frames)?;
    lua.load(ENGINE).exec()?;
    let current = || &versions[(shown.borrow().len() / FRAMES).min(versions.len() - 1)];
    let modules = compile(&versions[0])?;
    modules[..3].iter().try_for_each(|module| lua.boot(module).map(drop))?;
    lua.scope(|scope| {
        let end_frame = scope.create_function(|lua, ()| {
            let lines: String = lua.load("take_lines()").eval()?;
            shown.borrow_mut().push(lines);
            if shown.borrow().len() % FRAMES == 0 && shown.borrow().len() < frames {
                lua.reload_all(&compile(current())?)?;
            }
            Ok(())
        })?;
        lua.globals().set("end_frame", end_frame)?;
        lua.call_restartable::<()>(&modules[3].loader(&lua, None)?, (), |error| {
            let mended = compile(&Game { typo: None, ..current().clone() });
            error.message().contains("'typo'")
                && mended.and_then(|all| lua.reload_all(&all)).is_ok_and(|it| it.iter().any(|it| !it.is_empty()))
        })
    })?;
    Ok(shown.into_inner())
}

/// Checks the game of a seed in each mode.
pub fn check(seed: u64) -> Result<()> {
    let versions = versions(seed);
    let (last, frames) = (Game { typo: None, ..versions[versions.len() - 1].clone() }, versions.len() * FRAMES);
    let fresh = play(&[last], frames, (JitMode::Off, "")).map_err(|error| anyhow!("{error}"))?;
    for way in [Way::INTERPRETED].into_iter().chain(Way::of_seed(seed)) {
        let setup = match &way {
            Way::Perilune(mode, stress) => (*mode, stress.as_str()),
            Way::Sliced(stress) | Way::Reference(stress) => (JitMode::Tiered, stress.as_str()),
        };
        let edited = play(&versions, frames, setup).map_err(|error| anyhow!("{way}: {error}"))?;
        ensure!(edited.len() == fresh.len(), "{way}: {} frames, and after a fresh start {}", edited.len(), fresh.len());
        for (frame, (edited, fresh)) in edited.iter().zip(&fresh).enumerate().skip(frames - FRAMES) {
            ensure!(edited == fresh, "{way}: frame {frame} shows\n  {edited}\nand after a fresh start\n  {fresh}");
        }
    }
    Ok(())
}

/// The text of each version of the game of a seed.
pub fn describe(seed: u64) -> String {
    let versions = versions(seed).into_iter().enumerate().flat_map(|(number, game)| {
        MODULES
            .into_iter()
            .zip(game.sources())
            .map(move |(name, text)| format!("-- {name}, version {number}\n{text}\n"))
    });
    versions.collect()
}
