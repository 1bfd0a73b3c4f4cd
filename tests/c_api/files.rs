use std::ffi::c_int;

use nix::libc;
use perilune::ffi::*;

use crate::support::{c, check};

/// # Safety
/// It is called as a function of the API is.
unsafe fn stream(state: *mut lua_State) -> *mut luaL_Stream {
    // SAFETY: as the caller promises.
    unsafe { luaL_checkudata(state, 1, LUA_FILEHANDLE).cast() }
}

const PUT: (&str, lua_CFunction) = (
    "put",
    c!(|state| luaL_fileresult(
        state,
        c_int::from(libc::fputs(lua_tostring(state, 2), (*stream(state)).f) >= 0),
        std::ptr::null()
    )),
);

const GET: (&str, lua_CFunction) = (
    "get",
    c!(|state| {
        let luaL_Stream { f, closef } = stream(state).read();
        if closef.is_some() {
            _ = lua_pushfstring(state, c"%c".as_ptr(), libc::fgetc(f))
        } else {
            lua_pushnil(state)
        }
        1
    }),
);

#[test]
fn c_and_a_script_take_turns_with_a_scripts_file() {
    let close = c!(|state| (*stream(state)).closef.take().unwrap()(state));
    let script = r"
        local file = io.tmpfile()
        assert(file:write('a') and put(file, 'b\n') and file:write('12 c\n') and put(file, 'def'))
        assert(file:seek('set') == 0 and get(file) == 'a' and file:read() == 'b' and get(file) == '1')
        assert(file:read('n') == 2 and get(file) == ' ' and file:read('L') == 'c\n' and file:read(0) and get(file) == 'd')
        assert(file:read('a') == 'ef' and file:seek() == 11 and file:close() and get(file) == nil)

        local pipe = io.popen('printf 1234; exit 3')
        assert(pipe:read(1) == '1' and get(pipe) == '2' and pipe:read(1) == '3')
        assert(select(3, close(pipe)) == 3 and io.type(pipe) == 'closed file')
        assert(select(2, close(io.stderr)) == 'cannot close standard file' and io.type(io.stderr) == 'file')";
    check(&[PUT, GET, ("close", close)], script);
}

#[test]
fn the_io_library_takes_a_file_that_c_has_made() {
    const CLOSE: lua_CFunction = c!(|state| {
        libc::fclose((*stream(state)).f);
        luaL_dostring(state, c"closed = closed + 1 return 'by C'".as_ptr());
        1
    });
    let open = c!(|state| {
        let stream = lua_newuserdatauv(state, size_of::<luaL_Stream>(), 0).cast::<luaL_Stream>();
        stream.write(luaL_Stream { f: libc::tmpfile(), closef: Some(CLOSE) });
        luaL_setmetatable(state, LUA_FILEHANDLE);
        1
    });
    let script = r"
        closed = 0
        local file, lines = open(), ''
        assert(io.type(file) == 'file' and file:write('one\n', 2) == file and put(file, '\nthree') and file:setvbuf('no'))
        file:seek('set')
        for line in file:lines() do lines = lines .. line .. ';' end
        assert(lines == 'one;2;three;' and io.input(file) == file and io.input(io.stdin))
        assert(file:close() == 'by C' and tostring(file) == 'file (closed)' and not pcall(file.read, file))
        do local _ <close> = open() end
        open():write('forgotten')
        collectgarbage()
        assert(closed == 3)";
    check(&[PUT, ("open", open)], script);
}
