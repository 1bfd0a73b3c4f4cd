-- What runtime errors say, and the variables that they name.

local function says(expected, source)
  local ok, err = pcall(assert(load(source, "=text")))
  assert(not ok and err == "text:" .. expected, err)
end

says("1: attempt to index a nil value (global 'absent')", "return absent.x")
says("1: attempt to index a nil value (local 'a')", "local a; a.x = 1")
says("1: attempt to index a nil value (local 'a')", "local a; local function f() return a end a.x = 1")
says("1: attempt to index a nil value (field 'b')", "local a = {} return a.b.c")
says("1: attempt to index a nil value (field '?')", "local a, k = {}, 'k' return a[k].c")
says("1: attempt to index a nil value (upvalue 'a')", "local a; (function () return a.x end)()")
says("1: attempt to call a nil value (method 'run')", "local a = {} a:run()")
says("1: attempt to call a number value (metamethod 'add')", "return setmetatable({}, { __add = 1 }) + 1")
says("1: attempt to call a number value (for iterator 'for iterator')", "for _ in 1 do end")

says("1: attempt to perform arithmetic on a table value (local 'b')", "local a, b = 1, {} return a * b")
says("1: attempt to perform arithmetic on a nil value (local 'a')", "local a; return 2 + a")
says("1: attempt to perform arithmetic on a Point value", "return -setmetatable({}, { __name = 'Point' })")
says("1: attempt to perform bitwise operation on a boolean value (local 'a')", "local a = true return a & 1")
says("1: number (local 'b') has no integer representation", "local a, b = 1, 1.5 return a | b")
says("1: attempt to concatenate a nil value (local 'b')", "local a, b = 'x' return a .. b .. a")
says("1: attempt to get length of a number value (local 'a')", "local a = 1 return #a")
says("1: attempt to compare number with string", "return 1 < '2'")
says("1: attempt to compare two table values", "return {} <= {}")
says("1: attempt to perform 'n%0'", "return 1 % 0")

says("1: table index is nil", "return { [nil] = 1 }")
says("1: table index is NaN", "local a = {} a[0 / 0] = 1")
says("1: 'for' step is zero", "for i = 1, 2, 0 do end")
says("1: bad 'for' limit (number expected, got table)", "for i = 1, {} do end")
says("1: '__index' chain too long; possible loop", "local a = {} return setmetatable(a, { __index = a }).x")
says("1: stack overflow", "local function f() return 1 + f() end f()")

says("1: bad argument #1 to 'rep' (number expected, got table)", "('x'):rep({})")
says("1: bad argument #2 to 'alias' (number expected, got no value)", "local alias = string.rep alias('x')")
says("1: calling 'rep' on bad self (string expected, got table)", "string:rep(1)")

says("2: attempt to perform arithmetic on a table value", "return 1\n+\n{}")
says("1: attempt to call a nil value (global 'absent')", "absent(\n1,\n2)")

do -- A message handler that keeps failing is given up on, even if it overflows the stack each time.
  local function overflow() return 1 + overflow() end
  for _, handler in ipairs({ error, overflow }) do
    local ok, err = xpcall(error, handler, "first")
    assert(not ok and (err:find("error in error handling") or err:find("stack overflow")), err)
  end
end

do -- Runaway recursion through a builtin ends early, so a message that grows at each level stays small.
  local function wrap() assert(pcall(wrap)) end
  local function handled() error(select(2, xpcall(handled, function(err) return tostring(err) end))) end
  for _, runaway in ipairs({ wrap, handled }) do
    local _, err = coroutine.resume(coroutine.create(runaway))
    assert(err:find("C stack overflow$") and #err < 1e6, err:sub(-100))
  end
end
