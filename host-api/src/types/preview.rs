//! Values as people want to glance at them: a table by its contents, within bounds.

use std::ffi::c_void;

use perilune_vm::syntax::is_name;

use crate::{Table, Value};

/// How much a preview shows.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    /// Of tables in tables.
    pub depth: usize,
    /// The entries of one table, and of all together.
    pub entries: usize,
    pub total: usize,
    /// The bytes of a string.
    pub text: usize,
    /// A table that is wider takes several lines.
    pub columns: usize,
}

const PAGE: Bounds = Bounds { depth: 4, entries: 50, total: 500, text: 200, columns: 80 };
const INDENT: &str = "  ";

impl Value {
    /// The value much as Lua source would have it, for a person to read. `...` stands for what lies past 4 levels of tables,
    /// 50 entries of one, 500 in all, or 200 bytes of a string. It runs no script code but `__tostring`.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let moon: perilune::Value = lua.load("local moon = {1, 'two', x = {}} moon.self = moon return moon").eval()?;
    /// assert_eq!(moon.preview(), r#"{1, "two", x = {}, self = <cycle>}"#);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn preview(&self) -> String {
        self.preview_within(PAGE)
    }

    pub(crate) fn preview_within(&self, bounds: Bounds) -> String {
        Preview { bounds, open: Vec::new() }.value(self)
    }

    /// The value as the key of an entry: `name` or `[1]`.
    pub(crate) fn key_label(&self) -> String {
        match self {
            Self::String(name) if is_name(&name.as_bytes()) => name.to_string_lossy(),
            Self::Table(_) => format!("[table: {:p}]", self.to_pointer()),
            _ => format!("[{}]", self.preview()),
        }
    }
}

struct Preview {
    /// Its total is what is left.
    bounds: Bounds,
    /// The tables that are being shown, outermost first.
    open: Vec<*const c_void>,
}

impl Preview {
    fn value(&mut self, value: &Value) -> String {
        let describes_itself = |table: Table| table.raw_get::<Value>("__tostring").is_ok_and(|it| !it.is_nil());
        match value {
            Value::String(string) => format!("\"{}\"", self.text(&string.as_bytes(), true)),
            Value::Table(table) if !table.metatable().is_some_and(describes_itself) => self.table(table),
            _ => match value.to_string() {
                Ok(text) => self.text(text.as_bytes(), false),
                Err(_) => format!("{}: {:p}", value.type_name(), value.to_pointer()),
            },
        }
    }

    /// With Lua's escapes for control characters and invalid UTF-8.
    fn text(&self, bytes: &[u8], is_quoted: bool) -> String {
        let is_boundary = |&end: &usize| bytes.get(end).is_none_or(|byte| byte & 0xC0 != 0x80);
        let end = (self.bounds.text..).take(4).find(is_boundary).unwrap_or(self.bounds.text).min(bytes.len());
        let mut shown = String::new();
        for chunk in bytes[..end].utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '"' | '\\' if is_quoted => shown.extend(['\\', character]),
                    _ if character.is_control() => shown.extend(character.escape_default()),
                    _ => shown.push(character),
                }
            }
            shown.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
        }
        if end < bytes.len() { shown + "..." } else { shown }
    }

    fn table(&mut self, table: &Table) -> String {
        if self.open.contains(&table.to_pointer()) {
            return "<cycle>".to_owned();
        }
        let most = if self.open.len() < self.bounds.depth { self.bounds.entries.min(self.bounds.total) } else { 0 };
        // They are taken first, since a `__tostring` may change the table.
        let mut pairs: Vec<(Value, Value)> = table.pairs().map_while(Result::ok).take(most + 1).collect();
        let is_cut = pairs.len() > most;
        pairs.truncate(most);
        self.bounds.total -= pairs.len();
        self.open.push(table.to_pointer());
        let (mut entries, mut position) = (Vec::new(), 1);
        for (key, value) in &pairs {
            let (value, is_item) = (self.value(value), key.as_integer() == Some(position));
            position += i64::from(is_item);
            entries.push(if is_item {
                value
            } else {
                format!("{} = {value}", self.text(key.key_label().as_bytes(), false))
            });
        }
        entries.extend(is_cut.then(|| "...".to_owned()));
        self.open.pop();
        self.lay_out(&entries, position as usize > pairs.len())
    }

    /// On one line if they fit. Otherwise the items of a list fill their lines, and other entries have one each.
    fn lay_out(&self, entries: &[String], is_list: bool) -> String {
        let (line, margin) = (entries.join(", "), INDENT.repeat(self.open.len()));
        let fits = |text: &str| !text.contains('\n') && margin.len() + INDENT.len() + text.len() <= self.bounds.columns;
        if fits(&line) {
            return format!("{{{line}}}");
        }
        let mut lines: Vec<String> = Vec::new();
        for entry in entries {
            match lines.last_mut().filter(|last| is_list && fits(&format!("{last} {entry},"))) {
                Some(last) => *last += &format!(" {entry},"),
                None => lines.push(format!("{entry},")),
            }
        }
        format!("{{\n{margin}{INDENT}{}\n{margin}}}", lines.join(&format!("\n{margin}{INDENT}")))
    }
}
