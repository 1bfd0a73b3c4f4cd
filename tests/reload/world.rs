//! A runtime with one reloadable module, `m`, whose text a test edits.

use std::time::Duration;

use perilune::{JitMode, Lua, Module, ReloadNote, ReloadReport, Value, Variadic};

/// How long a test waits for something that is sure to happen.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct World {
    pub lua: Lua,
    pub source: String,
    /// How many turns make code hot.
    turns: u32,
    /// Whether they get it compiled.
    pub compiles: bool,
}

pub fn runtime(mode: JitMode) -> Lua {
    // SAFETY: the scripts are the tests' own.
    let lua = unsafe { Lua::unsafe_new() };
    lua.set_jit_mode(mode).unwrap();
    lua
}

/// Boots `source` as the global `m` and runs `test`: in each mode, and once more with a collection at every chance.
pub fn each_mode(source: &str, test: impl Fn(&mut World)) {
    let plain = JitMode::AVAILABLE.iter().map(|&mode| (mode, false));
    for (mode, is_stressed) in plain.chain([(JitMode::default(), true)]) {
        println!("{mode:?}, stressed: {is_stressed}");
        let (turns, compiles) = if is_stressed { (5, false) } else { (5000, mode != JitMode::Off) };
        let mut world = World { lua: runtime(mode), source: source.to_owned(), turns, compiles };
        world.run("log = {} function note(entry) log[#log + 1] = entry end");
        world.lua.gc_set_stress(is_stressed);
        let export: Value = world.lua.boot(&Module::compile("m", source).unwrap()).unwrap();
        world.lua.globals().set("m", export).unwrap();
        test(&mut world);
    }
}

impl World {
    #[track_caller]
    pub fn run(&self, code: &str) {
        self.lua.load(code).set_name("=test").exec().unwrap();
    }

    /// The values of a list of expressions, joined by spaces.
    #[track_caller]
    pub fn show(&self, expressions: &str) -> String {
        let values: Variadic<Value> =
            self.lua.load(format!("return {expressions}")).set_name("=test").call(()).unwrap();
        values.iter().map(|value| value.to_string().unwrap()).collect::<Vec<_>>().join(" ")
    }

    /// Defines the global function `probe`, which evaluates `expressions` until they are hot, and gives their last values.
    #[track_caller]
    pub fn heat(&self, expressions: &str) -> String {
        let (turns, compiled) = (self.turns, self.lua.jit_stats().compiled_functions);
        self.run(&format!(
            "local function once() return {expressions} end
             function probe() for _ = 2, {turns} do once() end return once() end"
        ));
        let values = self.show("probe()");
        assert!(!self.compiles || self.lua.jit_stats().compiled_functions > compiled);
        values
    }

    pub fn edited(&self, edits: &[(&str, &str)]) -> String {
        edits.iter().fold(self.source.clone(), |source, (old, new)| {
            assert!(source.contains(old), "{old:?} is not in:\n{source}");
            source.replacen(old, new, 1)
        })
    }

    #[track_caller]
    pub fn edit(&mut self, edits: &[(&str, &str)]) -> ReloadReport {
        self.source = self.edited(edits);
        self.lua.reload(&Module::compile("m", &self.source).unwrap()).unwrap()
    }

    /// Boots another module, as the global of its name.
    #[track_caller]
    pub fn boot(&self, name: &str, source: &str) {
        self.lua.globals().set(name, self.lua.boot(&Module::compile(name, source).unwrap()).unwrap()).unwrap();
    }

    /// The message of an edit that must be refused.
    #[track_caller]
    pub fn refuse(&self, edits: &[(&str, &str)]) -> String {
        Module::compile("m", self.edited(edits)).and_then(|module| self.lua.reload(&module)).unwrap_err().message()
    }

    /// What `note` has been given.
    pub fn log(&self) -> String {
        self.show("table.concat(log, ' ')")
    }
}

pub fn names(notes: &[ReloadNote]) -> Vec<&str> {
    notes.iter().map(|note| note.name.as_str()).collect()
}
