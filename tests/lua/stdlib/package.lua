-- require and the package library.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local separator = os.getenv("OS") == "Windows_NT" and "\\" or "/"
local base = os.tmpname()
local function module(suffix, source)
  assert(io.open(base .. suffix, "w")):write(source):close()
  return setmetatable({}, { __close = function() os.remove(base .. suffix) end })
end
local _ <close> = module("", "")
local _ <close> = module("echo.lua", "#!/bin/sh\nreturn table.concat({ ... }, ' ')")
local _ <close> = module("quiet.lua", "")
local _ <close> = module("broken.lua", "return +")
local _ <close> = module("native.so", "")

local path, cpath = package.path, package.cpath
package.path, package.cpath = base .. "?.lua", base .. "?.so"

gives((("echo @echo.lua|@echo.lua"):gsub("@", base)), require("echo"))
gives((("echo @echo.lua"):gsub("@", base)), require("echo"))
gives("true|true", require("quiet"), package.loaded.quiet)
fails("error loading module 'broken' from file '" .. base .. "broken.lua':\n\t", require, "broken")
fails("error loading module 'native' from file '" .. base .. "native.so':\n\t", require, "native")
fails((("module 'a.b' not found:\n\tno field package.preload['a.b']\n\tno file '@a/b.lua'\n\tno file '@a/b.so'"
  .. "\n\tno file '@a.so'"):gsub("/", separator):gsub("@", base)), require, "a.b")

package.preload.early = function(...) return table.concat({ ... }, " ") end
gives("early :preload:|:preload:", require("early"))
package.preload.itself = function(name) package.loaded[name] = "stored" end
gives("stored|:preload:", require("itself"))

table.insert(package.searchers, 1, function(name) return name == "found" and string.rep or "not mine", 2 end)
gives("foundfound|2", require("found"))
fails("not found:\n\tnot mine\n\tno field", require, "missing")
table.remove(package.searchers, 1)

gives(base .. "echo.lua", package.searchpath("echo", "?.none;" .. package.path))
gives("nil|no file 'a+b.x'\n\tno file 'a+b/a+b'", package.searchpath("a-b", "?.x;?/?", "-", "+"))
package.path = nil
fails("'package.path' must be a string", require, "missing")

-- The package tables may have metamethods.
local modules = {}
setmetatable(package, { __index = function(_, key) return key == "path" and base .. "?.lua" end })
setmetatable(package.preload, { __index = function(_, name) return name == "lazy" and tostring or nil end })
setmetatable(package.loaded, {
  __index = function(_, name) return modules[name] end,
  __newindex = function(_, name, value) modules[name] = value end,
})
package.loaded.quiet = nil
gives("lazy|true|lazy|true", require("lazy"), require("quiet"), modules.lazy, modules.quiet)
for _, changed in ipairs { package, package.preload, package.loaded } do setmetatable(changed, nil) end

package.path, package.cpath = path, cpath
assert(require("string") == string and package.loaded._G == _G and package.config == separator .. "\n;\n?\n!\n-\n")
