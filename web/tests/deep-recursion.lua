-- The engine has a stack of its own, which WebAssembly cannot measure. No route of recursion may exhaust it.

local routes = {
  function(again) return (again()) end,
  function(again) error(select(2, pcall(again)), 0) end,
  function(again) error(select(2, xpcall(again, tostring)), 0) end,
  function(again) return setmetatable({}, { __index = again }).key end,
  function(again) return setmetatable({}, { __concat = again }) .. "" end,
  function(again) return (tostring(setmetatable({}, { __tostring = again }))) end,
  function(again) return (("x"):gsub("x", again)) end,
  function(again) table.sort({ 1, 2 }, again) end,
  function(again) return (coroutine.wrap(again)()) end,
}

-- Each route alone, and then with a new dispatcher every so often.
for _, period in ipairs { math.huge, 40 } do
  for _, route in ipairs(routes) do
    local depth = 0
    local function again()
      depth = depth + 1
      if depth % period == 0 then return (coroutine.wrap(again)()) end
      return (route(again))
    end
    local ok, message = pcall(again)
    assert(not ok and message:find("stack overflow"), message)
  end
end

-- The compiler and the pattern matcher at their deepest, on top of nearly every dispatcher.
local function nest(depth)
  if depth > 0 then return (coroutine.wrap(nest)(depth - 1)) end
  assert(load("return " .. ("{"):rep(190) .. ("}"):rep(190)))
  assert(not load(("local function f() "):rep(300)))
  assert(not pcall(string.match, ("a"):rep(300), ("a?"):rep(300)))
end
nest(190)
