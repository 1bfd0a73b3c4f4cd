use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use perilune::ffi::*;

use crate::support::{c, check, runtime};

#[test]
fn the_stack_is_rearranged() {
    let rotate = c!(|state| {
        let steps = lua_tointeger(state, 1) as c_int;
        lua_remove(state, 1);
        lua_rotate(state, 2, steps);
        lua_gettop(state)
    });
    let resize = c!(|state| {
        lua_settop(state, lua_tointeger(state, 1) as c_int);
        lua_gettop(state)
    });
    let script = "
        for steps, expected in pairs { [0] = 'abcde', 'aebcd', 'adebc', [-1] = 'acdeb', [-3] = 'aebcd', [4] = 'abcde' } do
            assert(table.concat { rotate(steps, 'a', 'b', 'c', 'd', 'e') } == expected)
        end
        assert(select('#', resize(7)) == 7 and select('#', resize(-3, 1, 2, 3)) == 2 and select('#', resize(0)) == 0)";
    check(&[("rotate", rotate), ("resize", resize)], script);
}

#[test]
fn the_stack_grows_to_its_limit_and_no_further() {
    let fill = c!(|state| {
        let count = lua_tointeger(state, 1);
        luaL_checkstack(state, count as c_int, c"filling".as_ptr());
        (1..=count).for_each(|number| lua_pushinteger(state, number));
        count as c_int
    });
    let script = "
        assert(select(-1, fill(50000)) == 50000)
        assert(select(2, pcall(fill, 1000000)) == 'stack overflow (filling)')";
    check(&[("fill", fill)], script);
}

#[test]
fn every_string_ends_in_a_nul_and_stays_where_it_is() {
    let holds = c!(|state| {
        let mut length = 0;
        let text = lua_tolstring(state, 1, &mut length);
        lua_call(state, 0, 0);
        let is_stable = lua_tostring(state, 1) == text && libc_length(text) == length;
        lua_pushlstring(state, text, if is_stable { length } else { 0 });
        1
    });
    let script = "
        local grown, prefixes, keyed = '', {}, { exactly_twelv = 1, abcdefghijkl = 2 }
        for length = 1, 1100 do
            grown = grown .. string.char(97 + length % 26)
            if length < 80 or length % 97 == 0 then
                prefixes[#prefixes + 1] = grown
                assert(holds(('x'):rep(length), os.clock) == ('x'):rep(length))
            end
            if length % 291 == 0 then
                assert(holds(grown, function() local _ = grown .. 'more' collectgarbage() end) == grown)
            end
        end
        for _, prefix in ipairs(prefixes) do assert(holds(prefix, collectgarbage) == prefix) end
        for key in pairs(keyed) do assert(holds(key, collectgarbage) == key) end
        assert(holds(12.5, collectgarbage) == '12.5')";
    check(&[("holds", holds)], script);
}

/// # Safety
/// It is a C string.
unsafe fn libc_length(text: *const std::ffi::c_char) -> usize {
    // SAFETY: as the caller promises.
    unsafe { std::ffi::CStr::from_ptr(text) }.count_bytes()
}

#[test]
fn formats_take_their_arguments_from_registers_and_from_the_stack() {
    let format = c!(|state| {
        let format = c"%d %s %c %I %U %% %p %s|%f %f %f %f %f %f %f %f %f %d %f".as_ptr();
        let (word, absent) = (c"moon".as_ptr(), null::<c_void>());
        lua_pushfstring(
            state,
            format,
            -7,
            word,
            65,
            i64::MIN,
            0x20AC_i64,
            255_usize,
            absent,
            1.0,
            2.5,
            3.0,
            4.0,
            5.0,
            6.0,
            7.0,
            8.0,
            9.5,
            10,
            1e100,
        );
        1
    });
    let wrong = c!(|state| luaL_error(state, c"%x".as_ptr(), 1));
    let script = r#"
        assert(format() == '-7 moon A -9223372036854775808 € % 0xff (null)|1.0 2.5 3.0 4.0 5.0 6.0 7.0 8.0 9.5 10 1e+100')
        assert(select(2, pcall(wrong)) == "invalid conversion '%x' to 'lua_pushfstring'")"#;
    check(&[("format", format), ("wrong", wrong)], script);
}

#[test]
fn a_buffer_outgrows_its_own_bytes() {
    let join = c!(|state| {
        let mut buffer = MaybeUninit::uninit();
        let buffer = buffer.as_mut_ptr();
        luaL_buffinit(state, buffer);
        for key in 1..=luaL_len(state, 1) {
            lua_geti(state, 1, key);
            luaL_addvalue(buffer);
            luaL_prepbuffsize(buffer, 1).write(b',' as _);
            luaL_addsize(buffer, 1);
        }
        luaL_addgsub(buffer, c"a.b.".as_ptr(), c".".as_ptr(), c"--".as_ptr());
        luaL_pushresult(buffer);
        lua_gettop(state) - 1
    });
    let script = "
        local list = { ('x'):rep(1500) }
        for i = 2, 900 do list[i] = i end
        assert(join(list) == table.concat(list, ',') .. ',a--b--' and join {} == 'a--b--' and select('#', join {}) == 1)";
    check(&[("join", join)], script);
}

#[test]
fn a_buffer_that_grows_spares_what_lies_above_it() {
    let copy = c!(|state| {
        let mut buffer = MaybeUninit::uninit();
        luaL_buffinit(state, buffer.as_mut_ptr());
        lua_pushvalue(state, 1);
        for _ in 0..3 {
            luaL_addstring(buffer.as_mut_ptr(), lua_tostring(state, -1));
            lua_gc(state, LUA_GCCOLLECT);
        }
        luaL_pushresult(buffer.as_mut_ptr());
        1
    });
    check(&[("copy", copy)], "assert(copy(('x'):rep(2000)) == ('x'):rep(6000))");
}

#[test]
fn operators_and_indexing_call_metamethods() {
    let operate = c!(|state| {
        lua_getfield(state, 1, c"name".as_ptr());
        lua_geti(state, 1, 3);
        lua_pushboolean(state, 1);
        lua_setfield(state, 1, c"stored".as_ptr());
        lua_len(state, 1);
        lua_pushboolean(state, lua_compare(state, 1, 2, LUA_OPLT));
        lua_pushboolean(state, lua_compare(state, 1, 2, LUA_OPEQ));
        lua_pushvalue(state, 1);
        lua_arith(state, LUA_OPUNM);
        lua_pushinteger(state, 7);
        lua_pushinteger(state, 2);
        lua_arith(state, LUA_OPIDIV);
        lua_pushliteral(state, c"a");
        lua_pushvalue(state, 1);
        lua_pushnumber(state, 1.5);
        lua_concat(state, 3);
        luaL_tolstring(state, 1, null_mut());
        lua_gettop(state) - 2
    });
    let script = "
        local log, function_of = {}, function(result) return function() return result end end
        local metatable = {
            __index = function(_, key) return key .. '!' end, __newindex = function(_, key) log[key] = true end,
            __len = function_of(9), __lt = function_of(1), __eq = function_of(nil), __unm = function_of('minus'),
            __concat = function_of('joined'), __tostring = function_of('text'),
        }
        local results = { operate(setmetatable({}, metatable), setmetatable({}, metatable)) }
        for i = 1, #results do results[i] = tostring(results[i]) end
        assert(table.concat(results, ' ') == 'name! 3! 9 true false minus 3 ajoined text' and log.stored)
        assert(select(2, pcall(operate, 5)) == 'attempt to index a number value')";
    check(&[("operate", operate)], script);
}

#[test]
fn a_table_is_traversed_and_references_are_used_again() {
    let copy = c!(|state| {
        lua_newtable(state);
        lua_pushnil(state);
        while lua_next(state, 1) != 0 {
            lua_pushvalue(state, -2);
            lua_insert(state, -2);
            lua_rawset(state, 2);
        }
        1
    });
    let references = c!(|state| {
        let keep = |value| {
            lua_pushinteger(state, value);
            luaL_ref(state, 1)
        };
        let keys = [10, 20, 30, 40].map(keep);
        luaL_unref(state, 1, keys[2]);
        luaL_unref(state, 1, LUA_NOREF);
        assert_eq!((keys, keep(50), keep(60)), ([1, 2, 4, 5], 4, 6));
        0
    });
    let script = "
        local copied = copy { 1, 2, x = 3, [2.5] = 4 }
        assert(#copied == 2 and copied.x == 3 and copied[2.5] == 4)
        local zero, emptied = { [0] = 1, 2 }, { a = 1, b = 2, c = 3 }
        emptied.b = nil
        for _, original in ipairs { {}, { 1, nil, 3 }, { 1, 2, 3 }, { a = 1, b = 2 }, { 1, a = 2 }, zero, emptied } do
            local copied = copy(original)
            for key, value in pairs(original) do assert(copied[key] == value) copied[key] = nil end
            assert(next(copied) == nil)
        end
        references {}";
    check(&[("copy", copy), ("references", references)], script);
}

#[test]
fn userdata_is_aligned_typed_and_finalized() {
    let new = c!(|state| {
        let size = lua_tointeger(state, 1) as usize;
        let memory = lua_newuserdatauv(state, size, 2);
        assert!(
            memory.addr().is_multiple_of(16) && lua_rawlen(state, -1) == size && lua_topointer(state, -1) == memory
        );
        memory.cast::<u8>().write_bytes(0xAB, size);
        lua_pushvalue(state, 2);
        assert_eq!(lua_setiuservalue(state, -2, 2), 1);
        if luaL_newmetatable(state, c"Thing".as_ptr()) != 0 {
            lua_pushvalue(state, 3);
            lua_setfield(state, -2, c"__gc".as_ptr());
        }
        lua_setmetatable(state, -2);
        1
    });
    let content = c!(|state| {
        let memory = luaL_checkudata(state, 1, c"Thing".as_ptr());
        lua_pushlstring(state, memory.cast(), lua_rawlen(state, 1));
        assert_eq!([2, 3].map(|number| lua_getiuservalue(state, 1, number)), [LUA_TTABLE, LUA_TNONE]);
        3
    });
    let script = r#"
        collectgarbage()
        finalized = 0
        for _, size in ipairs { 0, 1, 100, 900, 5000 } do
            local thing = new(size, { size }, function() finalized = finalized + 1 end)
            collectgarbage()
            local bytes, kept = content(thing)
            assert(bytes == ('\xAB'):rep(size) and kept[1] == size and tostring(thing) == ('Thing: %p'):format(thing))
        end
        collectgarbage()
        assert(finalized == 5)
        assert(select(2, pcall(content, io.stdin)):find('Thing expected, got FILE*', 1, true))"#;
    check(&[("new", new), ("content", content)], script);
}

#[test]
fn closures_keep_their_upvalues_and_plain_functions_are_equal() {
    const COUNT: lua_CFunction = c!(|state| {
        lua_pushvalue(state, lua_upvalueindex(1));
        lua_pushliteral(state, c"+");
        lua_concat(state, 2);
        lua_copy(state, -1, lua_upvalueindex(1));
        lua_pushinteger(state, lua_type(state, lua_upvalueindex(2)).into());
        2
    });
    let close_over = c!(|state| {
        lua_pushcclosure(state, COUNT, lua_gettop(state));
        1
    });
    let script = "
        local count = close_over(('x'):rep(50))
        for i = 1, 5 do
            local text, missing = count()
            assert(text == ('x'):rep(50) .. ('+'):rep(i) and missing == -1)
            collectgarbage('step')
        end
        assert(debug.setupvalue(count, 1, 'new') == '' and count() == 'new+')
        assert(close_over() == close_over() and close_over(1) ~= close_over(1) and debug.getinfo(count).nups == 1)";
    check(&[("close_over", close_over)], script);
}

#[test]
fn a_function_of_the_standard_library_has_an_address() {
    let by_address = c!(|state| {
        let function = lua_tocfunction(state, 1).unwrap();
        lua_pushcfunction(state, function);
        assert_eq!(lua_rawequal(state, 1, -1), 1);
        lua_pop(state, 1);
        lua_remove(state, 1);
        function(state)
    });
    let script = "
        assert(by_address(string.rep, 'ab', 2) == 'abab' and by_address(math.max, 1, 3) == 3)
        assert(select(2, pcall(by_address, error, 7)) == 7)";
    check(&[("by_address", by_address)], script);
}

#[test]
fn values_are_closed_by_a_pop_a_return_and_an_error() {
    let hold = c!(|state| {
        (1..=3).for_each(|index| lua_toclose(state, index));
        let fails = lua_toboolean(state, 4) != 0;
        lua_closeslot(state, 3);
        lua_settop(state, 1);
        lua_pushliteral(state, c"end");
        if fails { lua_error(state) } else { 1 }
    });
    let script = "
        local log = ''
        local function closer(name)
            return setmetatable({}, { __close = function(_, error) log = log .. name .. (error or '') end })
        end
        assert(hold(closer 'a', closer 'b', closer 'c') == 'end' and log == 'cba')
        assert(not pcall(hold, closer 'd', false, closer 'e', true) and log == 'cbaedend')
        assert(select(2, pcall(hold, {}, nil, nil)):find('non-closable', 1, true))";
    check(&[("hold", hold)], script);
}

#[test]
fn a_function_is_dumped_and_loaded_in_pieces() {
    unsafe extern "C-unwind" fn write(
        _: *mut lua_State,
        piece: *const c_void,
        size: usize,
        chunk: *mut c_void,
    ) -> c_int {
        // SAFETY: the data is the test's vector.
        unsafe { (*chunk.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(piece.cast::<u8>(), size)) };
        0
    }
    unsafe extern "C-unwind" fn read(
        _: *mut lua_State,
        rest: *mut c_void,
        size: *mut usize,
    ) -> *const std::ffi::c_char {
        // SAFETY: the data is the test's slice.
        let (rest, size) = unsafe { (&mut *rest.cast::<&[u8]>(), &mut *size) };
        *size = rest.len().min(3);
        rest.split_off(..*size).unwrap().as_ptr().cast()
    }
    let lua = runtime(&[]);
    let mut chunk = Vec::<u8>::new();
    // SAFETY: it follows the manual.
    let answer: (String, i64) = unsafe {
        lua.exec_raw((), |state| {
            assert_eq!(luaL_loadstring(state, c"return 6 *".as_ptr()), LUA_ERRSYNTAX);
            assert_eq!(luaL_loadstring(state, c"return math.abs(-42)".as_ptr()), LUA_OK);
            assert_eq!(lua_dump(state, write, (&raw mut chunk).cast(), 1), 0);
            assert_eq!(luaL_loadfile(state, c"/no/such/file".as_ptr()), LUA_ERRFILE);
            lua_settop(state, 1);
            let mut rest = &chunk[..];
            assert_eq!(lua_load(state, read, (&raw mut rest).cast(), null(), c"b".as_ptr()), LUA_OK);
            lua_call(state, 0, 1);
        })
    }
    .unwrap();
    assert_eq!(answer, (r#"[string "return 6 *"]:1: unexpected symbol near <eof>"#.into(), 42));
}
