//! What mlua's features mean here.

use crate::LuaVersion;

/// Whether the host was written for mlua, and so gets its answers where Perilune's own are stricter or more precise.
pub(crate) const LIKE_MLUA: bool = cfg!(any(feature = "lua54", feature = "lua55"));

/// The version of Lua where the host names none.
pub(crate) const DEFAULT_VERSION: LuaVersion =
    if cfg!(all(feature = "lua55", not(feature = "lua54"))) { LuaVersion::Lua55 } else { LuaVersion::Lua54 };

/// Refuses features that exist only so that manifests resolve. With all of them on, it is `--all-features` that asks.
macro_rules! refuse {
    ($($($feature:literal)|* => $message:literal;)*) => {$(
        #[cfg(all(any($(feature = $feature),*), not(all(feature = "lua51", feature = "luau", feature = "module"))))]
        compile_error!($message);
    )*};
}

refuse! {
    "lua51" | "lua52" | "lua53" | "luajit" | "luajit52" =>
        "Perilune is Lua 5.4 and 5.5: turn on the feature `lua54` or `lua55` in place of `lua51`, `lua52`, `lua53`, `luajit` or `luajit52`";
    "luau" | "luau-jit" | "luau-vector4" =>
        "Perilune is Lua 5.4 and 5.5: turn on the feature `lua54` or `lua55` in place of `luau`, `luau-jit` or `luau-vector4`";
    "module" => "Perilune lacks the feature `module`: it cannot be built as a module for another Lua";
    "userdata-wrappers" =>
        "Perilune lacks the feature `userdata-wrappers`: implement `UserData` for a struct around the `Arc` or `Rc`";
}
