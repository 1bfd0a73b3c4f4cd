-- LuaSocket and luv, on the loopback interface: sockets, callbacks that resume coroutines, and threads with states.
local socket, uv = require "socket", require "luv"

local listener = assert(socket.bind("127.0.0.1", 0))
local client = assert(socket.connect("127.0.0.1", (select(2, listener:getsockname()))))
local server = assert(listener:accept())
assert(client:send("line\r\n" .. ("x"):rep(20000)))
print(#socket.select({ server }, nil, 10), server:receive(), #server:receive(20000), server:settimeout(0))
print(server:receive())
print(socket.protect(function() socket.try(nil, "refused") end)())
print(require "mime".b64("moon"), client:close(), server:close(), listener:close())

local function await(start)
  local waiting = coroutine.running()
  start(function(...) assert(coroutine.resume(waiting, ...)) end)
  return coroutine.yield()
end

local echo = uv.new_tcp()
assert(echo:bind("127.0.0.1", 0))
echo:listen(1, function()
  local peer = uv.new_tcp()
  echo:accept(peer)
  peer:read_start(function(_, data) return data and peer:write(data:upper()) or peer:close() end)
  echo:close()
end)

coroutine.wrap(function()
  local caller = uv.new_tcp()
  await(function(done) caller:connect("127.0.0.1", echo:getsockname().port, done) end)
  caller:write("hello")
  print(await(function(done) caller:read_start(done) end))
  caller:close()
  print(await(function(done) uv.new_work(function(n) return n * n, _VERSION end, done):queue(12) end))
  print(await(function(done) uv.fs_stat("/no/such/file", done) end))
end)()
-- Callbacks then run on the main coroutine, while that waits for this one.
print(coroutine.wrap(uv.run)())

uv.new_thread(function(count)
  local sum = 0
  for i = 1, count do sum = sum + i end
  print(sum, require "cjson".encode { true })
end, 100000):join()
