package = "sample"
version = "1.0-1"
source = { url = "file://." }
dependencies = { "lua >= 5.4" }
build = { type = "builtin", modules = { sample = "sample.c" } }
