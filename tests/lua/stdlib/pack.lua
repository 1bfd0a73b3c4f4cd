-- string.pack, string.unpack and string.packsize.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local pack, unpack, packsize = string.pack, string.unpack, string.packsize

gives("\1\2|\2\1|\255\255\255", pack(">i2", 258), pack("<i2", 258), pack("i3", -1))
gives("\2hi|hi\0|hi\0\0", pack("s1", "hi"), pack("z", "hi"), pack("c4", "hi"))
gives("\1\0\0\0\2\0\0\0", pack("<!4 b i4", 1, 2))
gives("-2|0.5|0.1|ab|c|35", unpack("i16 f d s1 z x", pack("i16 f d s1 z x", -2, 0.5, 0.1, "ab", "c")))
gives("99|4", unpack("B", "abc", -1))
gives("16|9|8", packsize("!bd"), packsize("bd"), packsize("!8 b Xi8"))

fails("integer overflow", pack, "b", 128)
fails("unsigned overflow", pack, "B", -1)
fails("string length does not fit in given size", pack, "s1", ("x"):rep(256))
fails("string longer than given size", pack, "c1", "ab")
fails("string contains zeros", pack, "z", "\0")
fails("integral size (17) out of limits [1,16]", pack, "i17", 1)
fails("invalid format option 'y'", packsize, "y")
fails("variable-length format", packsize, "z")
fails("data string too short", unpack, "s1", "\5a")
fails("data string too short", unpack, "s8", ("\255"):rep(9))
fails("unfinished string for format 'z'", unpack, "z", "a")
fails("9-byte integer does not fit into Lua Integer", unpack, "<I9", ("\1"):rep(9))
fails("initial position out of string", unpack, "", "a", 3)
