/* A rock that uses what Lua's headers compile into a module: their macros, structures and variadic calls. */
#include <stdio.h>

#include <lauxlib.h>
#include <lua.h>

static int say(lua_State *L) {
  printf("%s", luaL_checkstring(L, 1));
  return 0;
}

static int spell(lua_State *L) {
  luaL_Buffer buffer;
  lua_Integer count = luaL_checkinteger(L, 1);
  luaL_argcheck(L, count >= 0, 1, "negative");
  luaL_buffinit(L, &buffer);
  for (lua_Integer i = 0; i < count; i++) luaL_addchar(&buffer, 'a' + i % 26);
  luaL_pushresult(&buffer);
  return 1;
}

static const char *push_formatted(lua_State *L, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  return text;
}

static int blame(lua_State *L) {
  lua_Debug caller;
  lua_getstack(L, 1, &caller);
  lua_getinfo(L, "Slu", &caller);
  const char *place = push_formatted(L, "%s %d %d %d %d %f", caller.what, caller.currentline, caller.linedefined,
                                     caller.nparams, caller.isvararg, 0.5);
  return luaL_error(L, "%s in %s", place, caller.short_src);
}

static int each_from(lua_State *L, int status, lua_KContext key) {
  (void)status;
  while (lua_geti(L, 1, key) != LUA_TNIL) {
    lua_pushvalue(L, 2);
    lua_insert(L, -2);
    lua_callk(L, 1, 0, ++key, each_from);
  }
  return 0;
}

static int each(lua_State *L) { return each_from(L, LUA_OK, 1); }

static int close_stream(lua_State *L) {
  luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

static int scratch_file(lua_State *L) {
  luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
  *stream = (luaL_Stream){tmpfile(), close_stream};
  luaL_setmetatable(L, LUA_FILEHANDLE);
  return 1;
}

int luaopen_sample(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"say", say}, {"spell", spell}, {"blame", blame}, {"each", each}, {"scratch_file", scratch_file}, {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
