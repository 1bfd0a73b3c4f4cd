-- Whether `next` refuses a key that a list never had does not depend on the room that its constructor has learned.

local function accepts()
  local list = {}
  list[1] = true
  return (pcall(next, list, 3))
end

for _ = 1, 3000 do assert(not accepts()) end

-- A key that `#` has dropped from the end of the list is still a place in its traversal.
local list = { 1, 2, 3, name = true }
list[3] = nil
assert(#list == 2 and next(list, 3) == "name")
