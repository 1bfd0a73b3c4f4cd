std = "lua54"
max_line_length = 120
exclude_files = { "target" }

-- The drivers hide their own arguments from the programs that they load.
files["scripts/bench/programs"] = { globals = { "arg" } }

-- Tests do on purpose what the linter warns of: they use and replace globals (1xx), keep values only for their
-- lifetime or their side effects (2xx, 3xx), shadow names (4xx) and take odd paths (5xx).
files["**/tests/**/*.lua"] = { ignore = { "[1-5].." } }

files["web/playground/examples"] = { globals = { "draw" }, read_globals = { "delay" } }
