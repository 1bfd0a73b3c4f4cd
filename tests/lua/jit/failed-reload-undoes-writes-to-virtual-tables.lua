-- A failed reload must undo writes to captured variables, those of the coroutines that it resumed too.
-- Here the table is virtual in a suspended frame, and a collection runs in the reload before it is allocated.
local path = os.tmpname()
package.path = path
local function save(text) local f = assert(io.open(path, "w")); f:write(text); f:close() end
local hot = require "perilune.hot"
save [[return {}]]
hot.require "m"

local function turn()
  local account = {gold = 100}
  local cost = coroutine.yield(account.gold)
  account.gold = account.gold - cost
  coroutine.yield(account.gold)
  coroutine.yield(account.gold)
end
worker = coroutine.wrap(function() while true do turn() end end)
for _ = 1, 5000 do worker(); worker(0); worker() end
worker()

save [[local junk = {} for i = 1, 50000 do junk[i] = {} end  worker(30)  error("typo")  return {}]]
print("reload:", (hot.reload "m"))
print("gold:", worker())
os.remove(path)
