local function fill(grid, y)
  local count = 0
  for x = 1, #grid do
    if not grid[y] then break end
    grid[y][x] = false
    count = count + 1
  end
  return count
end
local function new_grid()
  local grid = {}
  for y = 1, 12 do grid[y] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0} end
  return grid
end
for _ = 1, 20000 do assert(fill(new_grid(), 5) == 12) end
for _ = 1, 200 do
  local grid = new_grid()
  grid[5] = grid
  assert(fill(grid, 5) == 5)
end
