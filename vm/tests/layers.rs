//! The modules form layers, as `docs/architecture.md` says: none imports a later one, or calls its part of `Context`.

use std::collections::BTreeSet;
use std::path::Path;

const LAYERS: &str = "number text platform syntax bytecode compiler chunk heap object compiled runtime limits gc native \
                      exec interpreter reload stdlib";

/// What cannot point down: the type of a native function names the context, and calls and the interpreter recurse.
const EXCEPTIONS: [&str; 3] = ["exec calls interpret", "exec calls interpret_after", "object imports native"];

/// The code of a folder, without its comments.
fn code_in(folder: &Path) -> String {
    let read = |path: &Path| if path.is_dir() { code_in(path) } else { std::fs::read_to_string(path).unwrap() };
    let text: String = folder.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect();
    text.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect()
}

fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next())
}

fn methods_of_context(code: &str) -> BTreeSet<&str> {
    let blocks = ["\nimpl Context {", "\nimpl Call {"].into_iter().flat_map(|start| code.split(start).skip(1));
    blocks.flat_map(|block| names_after(block.split("\n}").next().unwrap(), " fn ")).collect()
}

#[test]
fn modules_use_only_those_below_them() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers: Vec<_> = LAYERS.split(' ').map(|name| (name, code_in(&source.join(name)))).collect();
    assert_eq!(layers.len() + 1, source.read_dir().unwrap().count(), "each module beside lib.rs has a layer");

    let mut upwards = BTreeSet::new();
    for (index, (module, code)) in layers.iter().enumerate() {
        let imports = names_after(code, "crate::").map(|name| if name == "Context" { "runtime" } else { name });
        let imports: BTreeSet<_> = imports.collect();
        let has_context = *module == "runtime" || imports.contains("runtime");
        let calls = ["self.", "context.", "call."].into_iter().flat_map(|receiver| {
            names_after(code, receiver).filter(move |name| code.contains(&format!("{receiver}{name}(")))
        });
        let calls: BTreeSet<_> = calls.filter(|name| has_context && !code.contains(&format!("fn {name}("))).collect();
        for (later, code) in &layers[index + 1..] {
            upwards.extend(imports.get(later).map(|later| format!("{module} imports {later}")));
            upwards.extend(methods_of_context(code).intersection(&calls).map(|name| format!("{module} calls {name}")));
        }
    }
    assert_eq!(upwards, EXCEPTIONS.map(String::from).into());
}
