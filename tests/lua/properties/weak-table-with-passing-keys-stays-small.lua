local notes, kept = setmetatable({}, {__mode = "k"}), {}
for i = 1, 100000 do
  kept[i] = {}
  notes[kept[i]] = i
end
collectgarbage()
local settled, peak = collectgarbage("count"), 0
for i = 1, 3000000 do
  notes[{}] = i
  if i % 1000 == 0 then peak = math.max(peak, collectgarbage("count")) end
end
assert(peak < 5 * settled, peak / settled)
assert(notes[kept[#kept]] == #kept)
