//! A report says what happened, and an ambiguous match is not guessed.

use crate::world::{each_mode, names};

#[test]
fn a_report_lists_what_was_patched_run_removed_and_left() {
    let source = "local M = { speed = 1 }\nfunction M.a() return 1 end\nfunction M.b() end\nnote('x')\nreturn M";
    each_mode(source, |world| {
        let report =
            world.edit(&[("= 1", "= 2"), ("return 1", "return 2"), ("function M.b() end", ""), ("note('x')", "")]);
        let lines: Vec<_> = report.lists().iter().flat_map(|(_, notes)| notes.iter().map(|note| note.line)).collect();
        assert_eq!(lines, [2, 1, 3, 4]);
        let left = "note() (line 4: what the old statement did stays done)";
        assert_eq!(report.to_string(), format!("m: patched M.a; run M.speed; removed M.b; left {left}"));
    });
}

const HANDLERS: &str = "handlers = {}
    local function on(_, handler) handlers[#handlers + 1] = handler end
    on('key', function() return 'a' end)
    on('key', function() return 'b' end)";

#[test]
fn handlers_that_cannot_be_told_apart_are_neither_patched_nor_registered_again() {
    each_mode(HANDLERS, |world| {
        let report = world.edit(&[("'a'", "'c'"), ("'b'", "'d'")]);
        assert_eq!(world.heat("#handlers, handlers[1](), handlers[2]()"), "2 a b");
        assert_eq!(names(&report.ambiguous), ["on(\"key\")", "on(\"key\")"]);
        assert!(report.patched.is_empty() && report.run.is_empty());

        let report = world.edit(&[("'c'", "'e'")]);
        assert_eq!(report.to_string(), "m: left on(\"key\") (line 3: an earlier edit of it was ambiguous)");
    });
}

#[test]
fn handlers_that_swap_places_keep_their_own_code() {
    each_mode(HANDLERS, |world| {
        assert!(world.edit(&[("'b'", "'x'"), ("'a'", "'b'"), ("'x'", "'a'")]).is_empty());
        world.edit(&[("'a'", "'A'")]);
        assert_eq!(world.heat("#handlers, handlers[1](), handlers[2]()"), "2 A b");
    });
}

#[test]
fn closures_are_told_apart_by_the_conditions_and_the_strings_around_them() {
    let source =
        "commands = { { name = 'x', run = function() return 1 end }, { name = 'y', run = function() return 2 end } }
        return function(kind)
            if kind == 'a' then return function() return 3 end else return function() return 4 end end
        end";
    each_mode(source, |world| {
        world.run("x, y, a, b = commands[1].run, commands[2].run, m('a'), m('b')");
        let report = world.edit(&[("n 1", "n 10"), ("n 2", "n 20"), ("n 3", "n 30"), ("n 4", "n 40")]);
        assert_eq!((world.heat("x(), y(), a(), b()").as_str(), report.ambiguous.len()), ("10 20 30 40", 0));
    });
}

#[test]
fn locals_that_cannot_be_told_apart_start_afresh() {
    each_mode("do local n = 1 end do local n = 2 end", |world| {
        assert_eq!(names(&world.edit(&[("= 1", "= 3"), ("= 2", "= 4")]).ambiguous), ["n", "n"]);
    });
}

#[test]
fn a_function_that_has_moved_to_another_module_is_not_removed() {
    each_mode("function shared() return 'here' end", |world| {
        world.run("function shared() return 'there' end");
        let report = world.edit(&[("function shared() return 'here' end", "")]);
        assert_eq!((world.show("shared()").as_str(), names(&report.left)), ("there", vec!["shared"]));
    });
}
