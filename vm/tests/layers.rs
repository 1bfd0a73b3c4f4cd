//! The modules form layers, as `docs/architecture.md` says: none imports a later one.

use std::collections::BTreeSet;
use std::path::Path;

/// Any layer after `objects` may add methods to `Context`, so that name stands as a layer of its own.
const LAYERS: &str = "version packed number text platform syntax bytecode compiler chunk heap object compiled interrupts objects \
                      Context stack signal limits gc native profile exec debugger interpreter reload runtime stdlib";

/// What cannot point down: the type of a native function names its `Call`.
const EXCEPTIONS: [&str; 1] = ["object imports native"];

/// The code of a folder, without its comments.
fn code_in(folder: &Path) -> String {
    let read = |path: &Path| if path.is_dir() { code_in(path) } else { std::fs::read_to_string(path).unwrap() };
    let text: String = folder.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect();
    text.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect()
}

/// The names that follow `crate::`, alone or in braces.
fn imports_of(code: &str) -> BTreeSet<&str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next()).collect()
}

#[test]
fn modules_import_only_those_below_them() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers: Vec<_> = LAYERS.split(' ').collect();
    let mut upwards = BTreeSet::new();
    for folder in source.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let module = folder.file_name().unwrap().to_str().unwrap();
        let index = layers.iter().position(|layer| *layer == module).expect("each module has a layer");
        let code = code_in(&folder);
        let imports = imports_of(&code);
        let later = layers[index + 1..].iter().filter(|later| imports.contains(*later));
        upwards.extend(later.map(|later| format!("{module} imports {later}")));
    }
    assert_eq!(upwards, EXCEPTIONS.map(String::from).into());
}
