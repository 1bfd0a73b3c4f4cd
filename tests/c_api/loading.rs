use perilune::Lua;

use crate::support::check;

#[test]
fn only_an_unsafe_runtime_opens_a_library() {
    let place: String = Lua::new().load("return select(3, package.loadlib('libm.so.6', '*'))").eval().unwrap();
    assert_eq!(place, "absent");
    check(&[], "assert(package.loadlib('libm.so.6', '*') == true)");
}

#[test]
fn a_library_that_will_not_do_says_why() {
    let script = r#"
        local _, message, place = package.loadlib('/no/such.so', 'luaopen_such')
        assert(place == 'open' and message:find('/no/such.so', 1, true))
        for line in io.lines('/proc/self/maps') do package.cpath = line:match('/.*/libc%.so.*') or package.cpath end
        assert(select(2, pcall(require, 'plain')):find("^error loading module 'plain' from file .*undefined symbol: luaopen_plain"))
        package.cpath = package.cpath:gsub('libc', '?')
        assert(select(2, pcall(require, 'libc.part')):find("no module 'libc.part' in file '"))"#;
    check(&[], script);
}
