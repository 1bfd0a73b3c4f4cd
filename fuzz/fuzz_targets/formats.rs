//! Any format of `string.format`, `pack`, `unpack`, `os.date` and `gsub`, and any numeral, works or is an error.

#![no_main]

use std::cell::RefCell;

use perilune_vm::stdlib::LIBRARIES;
use perilune_vm::{Runtime, compiler};

const CHECKS: &str = r#"
local values = { 1, -1.5, "text\0", math.mininteger, 1e308, 0 / 0, "", 255 }
function check(text)
  local first = #text % #values + 1
  pcall(string.format, text, table.unpack(values, first))
  pcall(string.format, text, 7, 7, 7, 7, 7, 7)
  pcall(string.unpack, text, text)
  pcall(string.pack, text, table.unpack(values, first))
  pcall(string.gsub, "ab", "(.)()", text)
  pcall(os.date, "!" .. text, 86400 * 400 * #text)
  local is_packed, packed = pcall(string.pack, text, 7, 7, 7, 7, 7, 7)
  local has_size, size = pcall(string.packsize, text)
  assert(not (is_packed and has_size) or size == #packed)
  assert(load("return " .. string.format("%q", text))() == text)
  local number = tonumber(text)
  assert(not number or load("return " .. string.format("%q", number))() == number)
end"#;

fn runtime() -> Runtime {
    // SAFETY: no value is kept across a call.
    let mut context = unsafe { Runtime::new() };
    LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    let globals = context.objects.globals();
    let main = context.objects.instantiate(compiler::compile(CHECKS.as_bytes(), b"=checks").unwrap(), globals.into());
    context.call_protected(main.into(), &[]).unwrap();
    context.collector().set_memory_limit(16 << 20);
    context
}

thread_local! {
    static RUNTIME: RefCell<Runtime> = RefCell::new(runtime());
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    RUNTIME.with_borrow_mut(|context| {
        let (name, text) = (context.objects.string("check"), context.objects.string(text));
        let globals = context.objects.globals();
        let check = context.objects.get(globals, name.into());
        context.call_protected(check, &[text.into()]).unwrap();
    });
});
