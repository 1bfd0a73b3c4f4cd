std = "lua54"
max_line_length = 120
-- It cannot parse Lua 5.5.
exclude_files = { "target", "tests/lua/5.5", "vm/tests/fixtures/new_forms.lua" }

-- The drivers hide their own arguments from the programs that they load, and give them the names of older versions.
files["scripts/bench/programs"] = { std = "max", globals = { "arg", "table", "unpack" }, max_line_length = false }
-- The idioms run on LuaJIT too, and are written as people write: with globals, long lines and results that go unread.
files["scripts/bench/idioms"] = { std = "max", allow_defined = true, ignore = { "241" }, max_line_length = false }

-- Tests do on purpose what the linter warns of: they use and replace globals (1xx), keep values only for their
-- lifetime or their side effects (2xx, 3xx), shadow names (4xx) and take odd paths (5xx).
files["**/tests/**/*.lua"] = { ignore = { "[1-5].." } }

files["web/playground/examples"] = { globals = { "draw" }, read_globals = { "delay" } }
files["**/*_spec.lua"] = { std = "+busted" }
files["examples/editor_tools/scripts"] = { read_globals = { "GRAVITY" } }
-- A definition has parameters but no body.
files["host-api/src/definitions"] = { unused_args = false }
