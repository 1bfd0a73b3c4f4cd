-- The manual leaves open what a traversal does when keys are added, but programs do it, and it ends in every other Lua.

local makers = {
  function(key) return "try_" .. tostring(key) end,
  function() return {} end,
  function(_, count) return count + 0.5 end,
  function(_, count) return count * 1000 end,
}
local function wrapped(t) return function(_, key) return next(t, key) end end
for _ = 1, 200 do
  for _, make in ipairs(makers) do
    for _, traverse in ipairs { pairs, wrapped } do
      for _, t in ipairs { { open = 1, close = 2, read = 3 }, { 1, 2, x = 3 }, { [0] = 1, [true] = 2, [print] = 3 } } do
        local count = 0
        for key in traverse(t) do
          count = count + 1
          assert(count < 20)
          t[make(key, count)] = true
        end
        assert(count >= 3)
      end
    end
  end
end

-- A list that grows is followed to its end, as in PUC Lua.
local queue, visits = { 1 }, 0
for _, value in pairs(queue) do
  visits = visits + 1
  if value < 100 then queue[#queue + 1] = value + 1 end
end
assert(visits == 100)
