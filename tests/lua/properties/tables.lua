-- Random stores to a table agree with a model that is two plain lists, searched from end to end.

math.randomseed(7)

local keys = { true, false, 0, -1, 0.5, 2 ^ 53, math.mininteger, math.huge, print, {}, {}, ("long"):rep(20) }
for i = 1, 40 do keys[#keys + 1] = i end
for i = 1, 80 do keys[#keys + 1] = "k" .. i end

local function agree(subject, model)
  local count = 0
  for index, key in ipairs(keys) do
    assert(subject[key] == (model[index] or nil))
    count = count + (model[index] and 1 or 0)
  end
  local seen = {}
  for key, value in pairs(subject) do
    assert(not seen[key] and subject[key] == value and (math.type(key) ~= "float" or not math.tointeger(key)))
    seen[key], count = true, count - 1
  end
  assert(count == 0)
  local border = #subject
  assert((border == 0 or subject[border] ~= nil) and subject[border + 1] == nil)
  assert(subject.k1 == (model[53] or nil) and subject[1.0] == (model[13] or nil))
end

for round = 1, 60 do
  local subject, model = {}, {}
  for index = 1, #keys do model[index] = false end
  -- Each round keeps to a stretch of the keys, so that some tables are lists, some records and some both.
  local first = math.random(#keys)
  local last = math.random(first, #keys)
  local removals = round % 4
  for step = 1, 200 do
    local index = step % 2 == 0 and math.random(first, last) or first + step // 2 % (last - first + 1)
    local key, value = keys[index], math.random(4) > removals and { step } or nil
    if math.type(key) == "integer" and step % 5 == 0 then key = key + 0.0 end
    if step % 7 == 0 then rawset(subject, key, value) else subject[key] = value end
    model[index] = value or false
    if step % 41 == 0 then subject.k1, model[53] = step, step end
    if step % 67 == 0 then collectgarbage("step") end
    if step % 25 == 0 then agree(subject, model) end
  end
  -- Clearing during a traversal visits every key.
  for key in pairs(subject) do subject[key] = nil end
  assert(next(subject) == nil and #subject == 0)
end

-- A window of integers that moves, grows and shrinks at both ends passes through the array part and the hash part.
for round = 1, 12 do
  local subject, first, last = {}, 1, 0
  local pushes, backwards = math.random(45, 75), round % 3 == 0 and 50 or 2
  for step = 1, 4000 do
    local is_backwards = math.random(100) <= backwards + (step > 3000 and 60 or 0)
    if first > last or math.random(100) <= pushes then
      if is_backwards then first = first - 1 else last = last + 1 end
      subject[is_backwards and first or last] = { is_backwards and first or last }
    else
      local key = is_backwards and last or first
      assert(subject[key][1] == key)
      subject[key] = nil
      if is_backwards then last = last - 1 else first = first + 1 end
    end
    if step % 400 == 0 then
      collectgarbage("step")
      local count, border = 0, #subject
      for key, value in pairs(subject) do count = count + (value[1] == key and 1 or 1e9) end
      assert(count == last - first + 1 and subject[first - 1] == nil and subject[last + 1] == nil)
      assert(border == last and last >= first or border == 0 and subject[1] == nil)
    end
  end
end
