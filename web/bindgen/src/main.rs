//! Runs wasm-bindgen on a module. Its command must be the very version of the library, which one lock file ensures.

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else { bail!("usage: perilune-bindgen MODULE FOLDER") };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).out_name("perilune").web(true)?;
    bindgen.typescript(true).omit_default_module_path(true).remove_name_section(true).generate(folder)
}
