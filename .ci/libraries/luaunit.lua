-- LuaUnit: a run with passes, failures, errors and skips, and the text of its failed assertions.
local unit = require "luaunit"

local Sums = {}
function Sums:setUp() self.numbers = { 1, 2, 3.5 } end
function Sums:test_equal() unit.assertEquals(self.numbers, { 1, 2, 3.5 }) end
function Sums:test_unequal() unit.assertEquals(self.numbers, { 1, 2, 4 }) end
function Sums:test_fault() return self.numbers.missing.field end
function Sums.test_skipped() unit.skip "not today" end
function Sums.test_error_message() unit.assertErrorMsgContains("divide by zero", function() return 1 // 0 end) end
function Sums.test_many()
  for count = 1, 3000 do
    unit.assertItemsEquals({ count, "x", { count } }, { "x", { count }, count })
    unit.assertAlmostEquals(math.sqrt(count) ^ 2, count, 1e-9)
  end
end

local runner = unit.LuaUnit.new()
runner:setOutputType "nil"
runner:runSuiteByInstances { { "Sums", Sums } }
for _, test in ipairs(runner.result.allTests) do
  print(test.testName, test.status, test.msg, test.stackTrace)
end

local nested = { name = "nested", [2.5] = true }
nested.list = { 1, { 2, "three" } }
print(unit.prettystr(nested))
print(pcall(unit.assertStrMatches, "moon", "m%d+"))
print(pcall(unit.assertIsNaN, 1 / 0))
print(pcall(unit.assertEquals, "two\nlines", "two\nrows"))
print(pcall(unit.assertEquals, { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 }, { 1, 2, 3, 4, 0, 6, 7, 8, 9, 10, 11, 12 }))
