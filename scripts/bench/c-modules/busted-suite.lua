-- Has busted run a suite of 3,000 tests in 30 files, with fixtures, deep comparisons, errors and spies.
local lfs = require "lfs"

local GROUP = [[
describe("account %d", function()
  local account
  before_each(function() account = { balance = %d, history = {} } end)
  local function deposit(amount)
    if amount <= 0 then error("not positive") end
    account.balance = account.balance + amount
    table.insert(account.history, { kind = "deposit", amount = amount })
  end
  it("adds up", function() local old = account.balance deposit(5) assert.are.equal(old + 5, account.balance) end)
  it("has a history", function() deposit(7) assert.same({ { kind = "deposit", amount = 7 } }, account.history) end)
  it("refuses nothing", function() assert.has_error(function() deposit(0) end, "not positive") end)
  it("is spied on", function() local watched = spy.new(deposit) watched(3) assert.spy(watched).was.called_with(3) end)
  it("is shown", function() assert.matches("^%%d+$", tostring(account.balance)) assert.is_not_nil(account) end)
end)
]]

local folder, paths = os.tmpname(), {}
assert(os.remove(folder) and lfs.mkdir(folder))
for number = 1, 30 do
  paths[number] = string.format("%s/part%02d_spec.lua", folder, number)
  local file <close> = assert(io.open(paths[number], "w"))
  for group = 1, 20 do file:write(GROUP:format(group, number * group)) end
end

package.preload["busted.outputHandlers.count"] = function()
  return function()
    local handler = require "busted.outputHandlers.base" ()
    require "busted".subscribe({ "exit" }, function()
      print(handler.successesCount, handler.failuresCount + handler.errorsCount)
      for _, path in ipairs(paths) do os.remove(path) end
      os.remove(folder)
      return nil, true
    end)
    return handler
  end
end

table.move({ "--output=count", folder }, 1, 2, 1, arg)
require "busted.runner" { standalone = false }
