-- Keeps half a million coroutines alive while a frame loop resumes them in turn and replaces some. One in eight has a
-- deep stack. Prints the longest gap between two batches, in milliseconds.
local COUNT, BATCHES = 500000, 50000

local function wait(depth, state)
  if depth > 0 then return 1 + wait(depth - 1, state) end
  while true do state.ticks = state.ticks + coroutine.yield() end
end

local function spawn(number)
  local task = coroutine.create(wait)
  assert(coroutine.resume(task, number % 8 == 0 and 20 or 1, { ticks = 0 }))
  return task
end

local tasks = {}
for number = 1, COUNT do tasks[number] = spawn(number) end
collectgarbage()

local turn, seed, worst = 0, 1, 0
local last = os.clock()
for batch = 1, BATCHES do
  for _ = 1, 100 do
    turn = turn % COUNT + 1
    assert(coroutine.resume(tasks[turn], 1))
  end
  -- For the first half there is hardly any allocation, so every coroutine runs between two collections.
  for _ = 1, batch > BATCHES / 2 and 40 or 1 do
    seed = seed * 16807 % 2147483647
    tasks[seed % COUNT + 1] = spawn(seed)
  end
  local now = os.clock()
  worst, last = math.max(worst, now - last), now
end
print(string.format("%.2f", worst * 1000))
