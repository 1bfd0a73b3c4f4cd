local function try(source)
  local chunk, message = load(source, "=case", "t", setmetatable({}, { __index = _G }))
  if not chunk then return print("refused", message) end
  print(pcall(chunk))
  print(pcall(load(string.dump(chunk), "=copy", "b", setmetatable({}, { __index = _G }))))
end

try "global a, b = 1, 2 return a + b"
try "global a return b"
try "do global a end return type(print)"
try "global a; global * return type(print)"
try "global <const> * x = 1"
try "global <const> *; global x; x = 1 return x"
try "global x <const>, y = 1, 2; y = 3\nx\n= 4"
try "global x <close>"
try "local x = 1; do global x = x + 1 end return x, _ENV.x"
try "global function count(n) return n == 0 and 0 or 1 + count(n - 1) end return count(5)"
try "global a = false\nglobal a = 2"
try "global a = 1\nglobal function a()\nend"
try "global a, b, c = (function() return 1, 2 end)() return a, b, c"
try("global " .. ("long"):rep(20) .. " = 7 return " .. ("long"):rep(20))
try "global _ENV, a; return a"
try "goto skip; global *; ::skip:: return"
try "global = 5; return global"
try "local <const> a, b = 1, 2; b = 3"
try "local <close> a, b"
try "for i = 1, 2 do i = 3 end"
try "for k, v in pairs { 1 } do v = 3 return k, v end"
try "if true then break end"

-- A function that is dumped alone keeps the globals that were declared around it.
local outer = load "global math; return function() global x; return math.type(1), x end"
print(load(string.dump(outer(), true))())
