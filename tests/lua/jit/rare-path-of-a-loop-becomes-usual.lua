-- What a loop assumes on its usual path must not outlast a rare one, however often that comes to be taken.
local state = { step = 1, list = { 1, 2, 3 } }
local function change() state.step, state.list = state.step % 3 + 1, { state.step } end
local function run(n, period)
  local sum = 0
  for i = 1, n do
    sum = sum + state.step + #state.list
    if i % period == 0 then change() end
  end
  return sum
end
local function expected(n, period)
  local rounds = n // period
  return period * (rounds // 3 * 6 + rounds)
end
change() change() change()
assert(run(300000, 100) == expected(300000, 100))
assert(run(1200000, 1) == expected(1200000, 1))
assert(run(300000, 1000) == expected(300000, 1000))
