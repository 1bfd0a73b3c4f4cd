//! A client's breakpoints. They belong to the lines of a document, and not to code, so they hold for whatever is loaded from it.

use std::sync::Arc;

use perilune_vm::bytecode::Prototype;
use perilune_vm::compiler::compile_metered;
use perilune_vm::stdlib::base::without_preamble;
use perilune_vm::syntax::Meter;
use perilune_vm::version::LuaVersion;
use serde_json::json;

use super::shared::Client;
use super::sources::Document;
use super::wire::{Arguments, Reply};

#[derive(Clone)]
pub(super) struct Breakpoint {
    pub id: usize,
    /// As it was asked for. It stops further down if that line has no code.
    pub line: u32,
    pub condition: Option<String>,
    /// What it logs, in place of stopping.
    pub message: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct Breakpoints {
    documents: Vec<(Document, Vec<Breakpoint>)>,
    last_id: usize,
}

impl Breakpoints {
    /// Those of the chunk that has this name.
    pub fn of(&self, chunk: &[u8]) -> Vec<Breakpoint> {
        let documents = self.documents.iter().filter(|(document, _)| document.holds(chunk));
        documents.flat_map(|(_, breakpoints)| breakpoints).cloned().collect()
    }
}

/// Answers a `setBreakpoints` request.
pub(super) fn set(client: &mut Client, arguments: &Arguments) -> Reply {
    let document = client.sources.document(&arguments.object("source"))?;
    let mut breakpoints = Vec::new();
    for (asked, id) in arguments.objects("breakpoints")?.iter().zip(client.settings.breakpoints.last_id + 1..) {
        let text = |name| Ok::<_, String>(asked.text(name)?.filter(|text| !text.trim().is_empty()).map(str::to_owned));
        let line = (asked.required("line", Arguments::number)? as u32).saturating_add(1 - client.first_line);
        breakpoints.push(Breakpoint { id, line, condition: text("condition")?, message: text("logMessage")? });
    }
    // There may be no runtime yet. Whichever version takes the text finds code on the same lines.
    let compile = |text: &[u8], version| compile_metered(text.into(), b"=", version, &Meter::default()).ok();
    let chunk = document
        .read()
        .and_then(|text| LuaVersion::ALL.into_iter().find_map(|version| compile(without_preamble(&text), version)));
    let describe = |&Breakpoint { id, line, .. }: &Breakpoint| {
        // A file that cannot be compiled now may have been loaded before, or may yet be.
        match chunk.as_ref().map_or(Some(line), |chunk| line_with_code(chunk, line)) {
            Some(line) => json!({ "id": id, "verified": true, "line": client.line_number(line) }),
            None => json!({ "id": id, "verified": false, "message": "there is no code at or after this line" }),
        }
    };
    let described: Vec<_> = breakpoints.iter().map(describe).collect();
    let all = &mut Arc::make_mut(&mut client.settings).breakpoints;
    all.last_id += breakpoints.len();
    all.documents.retain(|(other, _)| !other.is_same_as(&document));
    all.documents.extend((!breakpoints.is_empty()).then_some((document, breakpoints)));
    Ok(json!({ "breakpoints": described }))
}

fn line_with_code(chunk: &Prototype, line: u32) -> Option<u32> {
    chunk.with_descendants().filter_map(|function| function.breakpoint_line(line)).min()
}
