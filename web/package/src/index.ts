export { LuaError } from "./error.js";
export { type AsyncOptions, Lua, type LuaOptions, type ReloadOptions } from "./lua.js";
export { type LuaFunction, LuaReference, LuaTable, multiple } from "./values.js";
