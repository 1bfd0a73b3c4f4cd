-- A string that the compiler has joined can have its bytes in a separate buffer, which must live as long as the code.

local head, part = ("h"):rep(60) .. "!", ("p"):rep(120)
local function joined() return head .. part .. part .. part .. part .. part end
local function is_whole() return joined():find("^h+!p+$") ~= nil end

for _ = 1, 70000 do joined() end
for _ = 1, 3 do collectgarbage() end
local litter = {}
for index = 1, 2000 do litter[index] = ("z"):rep(600 + index % 200) end
assert(is_whole())
