//! What mlua's features mean here.

/// Whether the host was written for mlua, and so gets its answers where Perilune's own are stricter or more precise.
pub(crate) const LIKE_MLUA: bool = cfg!(feature = "lua54");

/// Refuses features that exist only so that manifests resolve. With all of them on, it is `--all-features` that asks.
macro_rules! refuse {
    ($($($feature:literal)|* => $message:literal;)*) => {$(
        #[cfg(all(any($(feature = $feature),*), not(all(feature = "lua51", feature = "luau", feature = "module"))))]
        compile_error!($message);
    )*};
}

refuse! {
    "lua51" | "lua52" | "lua53" | "lua55" | "luajit" | "luajit52" =>
        "Perilune is Lua 5.4: turn on the feature `lua54` in place of `lua51`, `lua52`, `lua53`, `lua55`, `luajit` or `luajit52`";
    "luau" | "luau-jit" | "luau-vector4" =>
        "Perilune is Lua 5.4: turn on the feature `lua54` in place of `luau`, `luau-jit` or `luau-vector4`";
    "module" => "Perilune lacks the feature `module`: it cannot be built as a module for another Lua";
    "userdata-wrappers" =>
        "Perilune lacks the feature `userdata-wrappers`: implement `UserData` for a struct around the `Arc` or `Rc`";
}
