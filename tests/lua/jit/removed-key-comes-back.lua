-- A table that is emptied and filled again gives each key its old place, unless something must hear of the store.
local keys = {}
for i = 1, 100 do keys[i] = i % 2 == 0 and "k" .. i or {} end
local function fill(t, value) for _, key in ipairs(keys) do t[key] = value end end
local function clear(t) for key in pairs(t) do t[key] = nil end end
local function count(t) local n = 0 for _ in pairs(t) do n = n + 1 end return n end
local t = {}
for round = 1, 2000 do
  fill(t, { round })
  if round % 100 == 0 then collectgarbage(round % 200 == 0 and "collect" or "step") end
  assert(count(t) == 100 and t.k2[1] == round and t[keys[99]][1] == round)
  clear(t)
  -- Traversals of an empty table learn to skip its entries.
  if round % 7 == 0 then assert(next(t) == nil and count(t) == 0) end
end

fill(t, true)
clear(t)
local stores = 0
fill(setmetatable(t, { __newindex = function() stores = stores + 1 end }), true)
assert(stores == 100 and next(t) == nil)
