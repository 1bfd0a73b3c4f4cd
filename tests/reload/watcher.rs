//! The watcher, on real files. Nothing here waits for time to pass: a later save shows that an earlier one was dealt with.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use perilune::{JitMode, Registry, Watcher};
use tempfile::TempDir;

use crate::world::{PATIENCE, runtime};

struct Bench {
    registry: Registry,
    watcher: Watcher,
    errors: Receiver<String>,
    folder: TempDir,
}

impl Bench {
    /// Watches the file `marker.lua`.
    fn new() -> Self {
        let (registry, (sender, errors)) = (Registry::new(), mpsc::channel());
        let watcher = Watcher::new(&registry, move |error| _ = sender.send(error.message())).unwrap();
        let bench = Self { registry, watcher, errors, folder: tempfile::tempdir().unwrap() };
        bench.write("marker.lua", "-- 0");
        bench.watcher.watch("marker", bench.path("marker.lua")).unwrap();
        bench
    }

    /// Also watches `path`, which has been written, as the module `m`.
    fn with(path: &str) -> Self {
        let bench = Self::new();
        bench.write(path, "return 1");
        assert_eq!(bench.watcher.watch("m", bench.path(path)).unwrap().source(), b"return 1");
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    fn expect(&self, name: &str, text: &str) {
        while let seen = self.registry.generation()
            && self.registry.get(name).is_none_or(|module| module.source() != text.as_bytes())
        {
            assert!(self.registry.wait(seen, Some(PATIENCE)), "{text:?} was not published");
        }
    }

    /// Waits until the watcher has looked at all that has happened so far.
    fn settle(&self) {
        let text = format!("-- {}", self.registry.generation());
        self.write("marker.lua", &text);
        self.expect("marker", &text);
    }

    fn error(&self) -> String {
        self.errors.recv_timeout(PATIENCE).unwrap()
    }
}

#[test]
fn a_save_in_place_and_a_save_by_rename_are_published() {
    let bench = Bench::with("m.lua");
    bench.write("m.lua", "return 2");
    bench.expect("m", "return 2");
    for text in ["return 3", "return 4"] {
        bench.write("m.lua.new", text);
        fs::rename(bench.path("m.lua.new"), bench.path("m.lua")).unwrap();
        bench.expect("m", text);
    }
}

#[test]
fn a_save_that_changes_nothing_is_not_published() {
    let bench = Bench::with("m.lua");
    let before = bench.registry.get("m").unwrap();
    bench.write("m.lua", "return 1");
    bench.settle();
    assert!(std::ptr::eq(before.source(), bench.registry.get("m").unwrap().source()));
}

#[test]
fn a_truncated_file_is_not_published_until_it_is_written() {
    let bench = Bench::with("m.lua");
    let mut file = File::create(bench.path("m.lua")).unwrap();
    bench.settle();
    assert_eq!(bench.registry.get("m").unwrap().source(), b"return 1");
    file.write_all(b"return 2").unwrap();
    drop(file);
    bench.expect("m", "return 2");
}

#[test]
fn a_file_may_vanish_and_return() {
    let bench = Bench::with("deep/er/m.lua");
    fs::remove_file(bench.path("deep/er/m.lua")).unwrap();
    assert!(bench.error().contains("cannot open"));
    bench.write("deep/er/m.lua", "return 2");
    bench.expect("m", "return 2");
}

#[test]
#[cfg_attr(windows, ignore = "under Wine, `remove_dir_all` never ends while a directory inside is open")]
fn a_directory_may_vanish_and_return() {
    let bench = Bench::with("deep/er/m.lua");
    fs::remove_dir_all(bench.path("deep")).unwrap();
    assert!(bench.error().contains("cannot open"));
    bench.write("deep/er/m.lua", "return 3");
    bench.expect("m", "return 3");
    bench.write("deep/er/m.lua", "return 4");
    bench.expect("m", "return 4");
}

#[test]
fn a_directory_may_be_swapped_for_another() {
    let bench = Bench::with("deep/er/m.lua");
    bench.write("deep/next/m.lua", "return 4");
    fs::rename(bench.path("deep/er"), bench.path("deep/old")).unwrap();
    fs::rename(bench.path("deep/next"), bench.path("deep/er")).unwrap();
    bench.expect("m", "return 4");
    bench.write("deep/er/m.lua", "return 5");
    bench.expect("m", "return 5");
}

#[cfg(unix)]
#[test]
fn a_swapped_link_to_the_file_or_to_its_directory_is_followed() {
    let bench = Bench::new();
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, bench.path("fresh")).unwrap();
        fs::rename(bench.path("fresh"), bench.path(name)).unwrap();
    };
    bench.write("one/m.lua", "return 1");
    bench.write("two/m.lua", "return 2");
    link("one", "current");
    link("current/m.lua", "m.lua");
    bench.watcher.watch("m", bench.path("m.lua")).unwrap();

    link("two", "current");
    bench.expect("m", "return 2");
    bench.write("two/m.lua", "return 3");
    bench.expect("m", "return 3");
    link("two/../one/m.lua", "m.lua");
    bench.expect("m", "return 1");
    link("m.lua", "m.lua");
    assert!(bench.error().contains("cannot open"));
}

#[test]
fn watching_goes_on_after_an_error_and_ends_when_asked() {
    let bench = Bench::with("m.lua");
    bench.write("m.lua", "return +");
    assert!(bench.error().ends_with("m.lua:1: unexpected symbol near '+'"));
    bench.write("m.lua", "return 2");
    bench.expect("m", "return 2");

    assert!(bench.watcher.unwatch("m"));
    bench.write("m.lua", "return 3");
    bench.settle();
    assert_eq!(bench.registry.get("m").unwrap().source(), b"return 2");
}

#[test]
fn what_a_script_requires_is_watched() {
    let (bench, lua) = (Bench::new(), runtime(JitMode::default()));
    bench.write("lib/m.lua", "return { value = 1 }");
    bench.write("broken.lua", "return +");
    bench.watcher.watch_required(&lua).unwrap();
    let script = "package.path = ... m = require 'lib.m' return select(2, pcall(require, 'broken'))";
    let message: String = lua.load(script).call(bench.path("?.lua").to_str().unwrap()).unwrap();
    assert!(message.starts_with("error loading module 'broken'"), "{message}");

    bench.write("lib/m.lua", "return { value = 2 }");
    bench.expect("lib.m", "return { value = 2 }");
    lua.apply(&bench.registry).unwrap();
    assert_eq!(lua.load("m.value").eval::<i64>().unwrap(), 2);
}

#[test]
#[cfg(unix)]
fn any_directory_above_a_file_may_be_swapped() {
    let bench = Bench::with("a/b/c/m.lua");
    for (round, (swapped, below)) in [("a", "b/c"), ("a/b", "c"), ("a", "b/c")].into_iter().enumerate() {
        let (brought, saved) = (format!("return 'brought', {round}"), format!("return 'saved', {round}"));
        bench.write(&format!("next/{below}/m.lua"), &brought);
        fs::rename(bench.path(swapped), bench.path(&format!("old{round}"))).unwrap();
        fs::rename(bench.path("next"), bench.path(swapped)).unwrap();
        bench.expect("m", &brought);
        bench.write("a/b/c/m.lua", &saved);
        bench.expect("m", &saved);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_directory_that_cannot_be_watched_is_reported_once_and_polled() {
    use std::os::unix::fs::PermissionsExt;

    // Nothing is refused to root. This holds for the thread and those that it starts, and has no effect on other users.
    nix::unistd::setfsuid(65534.into());
    let bench = Bench::new();
    let allow = |mode| fs::set_permissions(bench.path("unlisted"), fs::Permissions::from_mode(mode)).unwrap();
    bench.write("unlisted/below/other.lua", "return 0");
    bench.write("unlisted/m.lua", "return 1");
    allow(0o300);
    bench.watcher.watch("other", bench.path("unlisted/below/other.lua")).unwrap();
    bench.settle();
    assert_eq!(bench.errors.try_recv().ok(), None);

    bench.watcher.watch("m", bench.path("unlisted/m.lua")).unwrap();
    assert!(bench.error().contains("unlisted, so it is polled: Permission denied"));
    for text in ["return 2", "return 3"] {
        bench.write("unlisted/m.lua", text);
        bench.expect("m", text);
    }
    assert_eq!(bench.errors.try_recv().ok(), None);
    allow(0o700);
}
