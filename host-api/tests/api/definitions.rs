//! Definitions for lua-language-server. The ignored tests need that program on the `PATH`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::process::Command;

use perilune::{
    Either, FromLua, Function, Lua, MetaMethod, Result, Table, Typed, UserData, UserDataMethods, UserDataRef,
    UserDataRegistry, Value, Variadic, userdata_impl,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A point in the plane.
#[derive(Clone, UserData, FromLua)]
struct Point {
    /// To the right.
    x: f64,
    #[lua(get, name = "private")]
    label: Option<String>,
}

#[userdata_impl]
impl Point {
    const DIMENSIONS: i64 = 2;

    #[lua(infallible)]
    fn new(x: f64) -> Self {
        Self { x, label: None }
    }

    /// How far away another is.
    ///
    /// @param other string
    #[lua(infallible)]
    fn distance(&self, _: &Lua, other: &Self, r#in: Option<&str>) -> f64 {
        (self.x - other.x).abs() + r#in.map_or(0.0, |_| 1.0)
    }

    #[lua(infallible)]
    fn into_path(self, steps: usize) -> Path {
        Path(steps)
    }

    #[lua(meta, infallible)]
    fn __add(&self, other: Self) -> Self {
        Self::new(self.x + other.x)
    }
}

/// Only a result of a method leads to it.
struct Path(usize);

impl UserData for Path {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("points", |_, _, ()| Ok(Vec::<Point>::new()));
        methods.add_meta_method(MetaMethod::Len, |_, path, ()| Ok(path.0));
        methods.add_meta_method(MetaMethod::Call, |_, _, (at, _): (f64, Option<bool>)| Ok(Point::new(at)));
        methods.add_async_method("walk", |_, _, speed: f64| async move { Ok(speed > 0.0) });
    }
}

#[derive(UserData)]
struct Body {
    height: f64,
}

#[userdata_impl]
impl Body {
    #[lua(infallible)]
    fn fall(&mut self, metres: f64) {
        self.height -= metres;
    }
}

/// How a window opens.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Window {
    /// In pixels.
    min_width: u32,
    title: Option<String>,
    #[serde(default)]
    children: Vec<Window>,
    mode: Mode,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    FullScreen,
    Framed { border: f32 },
}

struct Unnamed;

impl FromLua for Unnamed {
    fn from_lua(_: Value, _: &Lua) -> Result<Self> {
        Ok(Self)
    }
}

const HOSTILE: &str = "x\n---@class injected\nescaped = 1 --[[\"\\";

struct Hostile;

impl UserData for Hostile {
    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.document_type("]]\r@class injected\n @diagnostic disable\n|injected\u{2028}escaped = 1\rescaped = 2");
        registry.document(HOSTILE, HOSTILE, &["end", HOSTILE, "end"]);
        registry.add_method(HOSTILE, |_, _, _: (i64, i64, i64)| Ok(()));
        perilune::UserDataFields::add_field(registry, "end", 1);
        perilune::UserDataFields::add_meta_field(registry, "__name", HOSTILE);
    }
}

fn host() -> Result<Lua> {
    let lua = Lua::new();
    let globals = lua.globals();
    globals.set("Point", lua.create_proxy::<Point>()?)?;
    globals.set("Body", lua.class::<Body>()?)?;
    globals.set("LIMIT", 10)?;
    globals.set("sum", lua.create_function(|_, (_, _): (String, Variadic<f64>)| Ok((0.0, true)))?)?;
    globals.set("index", lua.create_function(|_, _: Vec<Option<i32>>| Ok(HashMap::<String, Vec<u8>>::new()))?)?;
    globals.set("parse", Function::wrap_raw(|text: Either<String, i64>| text.left().ok_or("no text")))?;
    globals.set("opaque", lua.create_function(|_, _: (Unnamed, UserDataRef<fs::File>, Function)| Ok(()))?)?;
    globals.get::<Table>("string")?.set("shout", lua.create_function(|_, text: String| Ok(text))?)?;
    let open = lua.create_function(|_, window: Typed<Window>| Ok(window))?;
    let engine = lua.create_table_from([("windows", lua.create_table_from([("open", open)])?)])?;
    engine.set("engine", &engine)?;
    globals.set("engine", engine)?;
    let wait = lua.create_async_function(|_, seconds: f64| async move { Ok(seconds) })?;
    lua.register_module("@host/clock", lua.create_table_from([("wait", wait)])?)?;
    lua.preload_module("lazy", lua.create_function(|lua, ()| lua.create_function(|_, count: u8| Ok(count)))?)?;
    lua.load("function helper(first, ...) end").exec()?;
    globals.set(HOSTILE, Hostile)?;
    lua.register_module(HOSTILE, 1)?;
    lua.register_module("../outside", 1)?;
    Ok(lua)
}

fn files() -> BTreeMap<String, String> {
    host().unwrap().definitions().document("sum", "Adds.", &["unit", "terms"]).files().unwrap()
}

#[track_caller]
fn assert_has(file: &str, parts: &[&str]) {
    let text = &files()[file];
    parts.iter().for_each(|part| assert!(text.contains(part), "{part}\nis not in:\n{text}"));
}

#[test]
fn functions_have_the_types_of_their_signatures() {
    assert_has(
        "globals.lua",
        &[
            "--- Adds.\n---@param unit string\n---@param ... number\n---@return number\n---@return boolean\nfunction sum(unit, ...)",
            "---@param arg1 (integer?)[]\n---@return table<string, integer[]>\nfunction index(arg1) end",
            "---@param arg1 string|integer\n---@return string?\n---@return string?\nfunction parse(arg1) end",
            "---@param arg1 any\n---@param arg2 any\n---@param arg3 function\nfunction opaque(",
            "function helper(first, ...) end",
            "function string.shout(arg1) end",
            "---@type integer\nLIMIT = nil",
        ],
    );
    assert!(!files()["globals.lua"].contains("print") && !files()["globals.lua"].contains("require"));
}

#[test]
fn the_macros_add_names_and_comments() {
    assert_has(
        "types.lua",
        &[
            "--- A point in the plane.\n---@class Point: userdata\n---@field DIMENSIONS integer\n",
            "--- To the right.\n---@field x number\n---@operator add(Point): Point\n",
            "--- \\@param other string\n---@param other Point\n---@param in_? string\n---@return number\nfunction M:distance(other, in_)",
            "---@param steps integer\n---@return Path\nfunction M:into_path(steps) end",
            "---@return Point\nfunction M.new(x) end",
        ],
    );
}

#[test]
fn a_serde_type_has_the_shape_that_serde_gives_it() {
    assert_has(
        "types.lua",
        &[
            "--- How a window opens.\n---@class Window\n---@field children Window[]?\n--- In pixels.\n---@field minWidth integer\n",
            "---@alias Mode \"full_screen\"|Mode._2\n",
        ],
    );
    let script = "local window = engine.windows.open { minWidth = 1, mode = 'full_screen' } return window.title == nil";
    assert!(host().unwrap().load(script).eval::<bool>().unwrap());
}

#[test]
fn the_files_are_the_same_in_every_run() -> Result<()> {
    let (first, lua) = (host()?.definitions().files()?, host()?);
    lua.create_userdata(Path(1))?;
    assert_eq!((&lua.definitions().files()?, &lua.definitions().files()?), (&first, &first));
    Ok(())
}

#[test]
fn no_name_or_comment_leaves_its_place() -> Result<()> {
    for (name, text) in files() {
        assert!(!name.contains(['\\', '\n']) && !name.contains("..") && !name.starts_with('/'), "{name}");
        let lua = Lua::new();
        lua.load(&text).exec()?;
        assert!(lua.globals().get::<Value>("escaped")?.is_nil(), "{text}");
        let annotations = text.split(['\n', '\r']).filter_map(|line| line.strip_prefix("---"));
        let is_injected =
            |line: &str| ["@class injected", "@diagnostic", "|"].iter().any(|it| line.trim().starts_with(it));
        assert!(!annotations.into_iter().any(is_injected), "{text}");
    }
    Ok(())
}

#[test]
fn only_generated_files_are_replaced() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [own, lazy, globals] = ["own.lua", "module.lazy.lua", "globals.lua"].map(|name| folder.path().join(name));
    fs::write(&own, "return 1")?;
    host()?.write_definitions(&folder)?;
    assert!(lazy.exists());
    Lua::new().write_definitions(&folder)?;
    assert!(own.exists() && !lazy.exists() && !folder.path().join("@host/clock.lua").exists());
    fs::write(&globals, "mine = 1")?;
    assert!(host()?.write_definitions(&folder).unwrap_err().to_string().contains("globals.lua is there"));
    assert_eq!(fs::read_to_string(&globals)?, "mine = 1");
    Ok(())
}

#[test]
fn a_comment_for_nothing_is_an_error() {
    let error = Lua::new().definitions().document("radio.sned", "", &[]).files().unwrap_err();
    assert!(error.to_string().contains("no 'radio.sned'"), "{error}");
}

#[test]
fn the_definition_of_the_hot_module_has_all_its_functions() -> Result<()> {
    let lua = Lua::new();
    let names =
        |source: &str| lua.load(source).eval::<BTreeMap<String, Function>>().map(|it| Vec::from_iter(it.into_keys()));
    assert_eq!(names(&lua.definitions().files()?["module.perilune.hot.lua"])?, names("require 'perilune.hot'")?);
    Ok(())
}

/// The codes of the language server's complaints about a script, by line.
fn complaints(script: &str) -> BTreeSet<(u64, String)> {
    let (folder, output) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    host().unwrap().write_definitions(folder.path().join("definitions")).unwrap();
    fs::write(
        folder.path().join(".luarc.json"),
        r#"{"runtime.version": "Lua 5.4", "workspace.library": ["definitions"]}"#,
    )
    .unwrap();
    fs::write(folder.path().join("main.lua"), script).unwrap();
    let mut server = Command::new("lua-language-server");
    server
        .arg("--check")
        .arg(folder.path())
        .args(["--check_format=json", "--checklevel=Warning", "--logpath"])
        .arg(output.path());
    let said = String::from_utf8(server.output().expect("lua-language-server is on the PATH").stdout).unwrap();
    assert!(said.contains("Diagnosis complete"), "{said}");
    let report = fs::read_to_string(output.path().join("check.json")).unwrap_or_default();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap_or_default();
    let problems = report.as_object().into_iter().flatten().flat_map(|(_, problems)| problems.as_array().unwrap());
    problems
        .map(|it| (it["range"]["start"]["line"].as_u64().unwrap() + 1, it["code"].as_str().unwrap().to_owned()))
        .collect()
}

#[test]
#[ignore = "needs lua-language-server"]
fn the_language_server_finds_nothing_wrong_with_a_right_script() {
    let script = r#"
        local point = Point.new(1.5) + Point.new(Point.DIMENSIONS)
        point.x = point:distance(point) + point:distance(point, point.private)
        local path = point:into_path(LIMIT)
        for _, each in ipairs(path:points()) do print(each.x + #path, path(0.5).x, path:walk(2)) end
        local total, is_exact = sum("m", 1, 2.5)
        print(total + index({ 1, nil }).a[1], is_exact, parse(1), string.shout("a"), helper())
        local window = engine.engine.windows.open { minWidth = 640, mode = { framed = { border = 1 } } }
        engine.windows.open { minWidth = window.minWidth, mode = "full_screen", children = { window } }
        print(require("@host/clock").wait(1) + require("lazy")(2))
        local report = require("perilune.hot").reload "game"
        if report then print(report.patched[1].line) end
        ---@class Ball: Body
        local Ball = Body:extend()
        function Ball:bounce() self:fall(-self.height) end
        local Plain = Body:extend()
        function Plain:update() Body.fall(self, 1) end"#;
    assert_eq!(complaints(script), BTreeSet::new());
}

#[test]
#[ignore = "needs lua-language-server"]
fn the_language_server_reports_each_mistake() {
    let mistakes = [
        ("Point.new('far')", "param-type-mismatch"),
        ("Point.new(1):distanse(Point.new(2))", "undefined-field"),
        ("print((Point.new(1) + Point.new(2)).z)", "undefined-field"),
        ("Point.new(1):into_path(1):walk()", "missing-parameter"),
        ("sum('m', {})", "param-type-mismatch"),
        ("engine.windows.opne {}", "undefined-field"),
        ("engine.windows.open { mode = 'full_screen' }", "missing-fields"),
        ("engine.windows.open { minWidth = 1, mode = 'tiny' }", "assign-type-mismatch"),
        ("require('@host/clock').wait('long')", "param-type-mismatch"),
        ("require('lazy')('two')", "param-type-mismatch"),
        ("require('perilune.hot').relaod 'game'", "undefined-field"),
        ("print(escaped)", "undefined-global"),
        ("--[[@type injected]] local _", "undefined-doc-name"),
    ];
    let expected = (1..).zip(mistakes.map(|mistake| mistake.1.to_owned())).collect();
    assert_eq!(complaints(&mistakes.map(|mistake| format!("{};\n", mistake.0)).concat()), expected);
}
