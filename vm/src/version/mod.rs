//! The versions of Lua, and all that tells them apart.
//!
//! A runtime, a syntax tree and a chunk's source each know their version. Other modules ask its [`Rules`] for the one fact that they
//! need, so this file lists the differences.

use std::fmt;

/// A version of the Lua language and its library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LuaVersion {
    /// As Lua 5.4.8.
    #[default]
    Lua54,
    /// As Lua 5.5.0.
    Lua55,
}

impl LuaVersion {
    /// Every version, oldest first.
    pub const ALL: [Self; 2] = [Self::Lua54, Self::Lua55];

    /// Its number, such as `5.4`.
    pub fn number(self) -> &'static str {
        self.rules().number
    }

    /// The version with this number.
    pub fn from_number(number: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| version.number() == number)
    }

    /// The name of an environment variable for this version alone, such as `LUA_PATH_5_4`.
    pub fn own_variable(self, name: &str) -> String {
        format!("{name}_{}", self.number().replace('.', "_"))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn rules(self) -> &'static Rules {
        match self {
            Self::Lua54 => &LUA_54,
            Self::Lua55 => &LUA_55,
        }
    }
}

/// As `_VERSION` has it.
impl fmt::Display for LuaVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Lua {}", self.number())
    }
}

/// What a version does where the versions differ.
#[derive(Debug)]
pub struct Rules {
    number: &'static str,

    // The grammar.
    pub has_global_declarations: bool,
    /// `...name`. Every vararg function then has a local for the table, which the debug library shows.
    pub has_vararg_tables: bool,
    /// `local <const> a, b`
    pub has_leading_attributes: bool,
    /// Whether the first variable of a `for` is read-only.
    pub has_const_loop_variables: bool,
    /// Whether that variable doubles as a part of the loop's state. One hidden local fewer is then counted and shown.
    pub shares_loop_state: bool,
    /// The most expressions in a `return`.
    pub max_returns: usize,

    // Running.
    pub max_call_chain: usize,
    /// What takes the place of nil as an error, once any message handler has run.
    pub nil_error: Option<&'static str>,
    /// Whether `__close` is given nil when there is no error, and not just the value.
    pub closes_with_nil: bool,
    /// Whether `__lt` stands in for a missing `__le`.
    pub derives_less_equal: bool,
    /// Whether, to a line hook, an `if` tests its condition at `then`, and a `break` after that is part of the test.
    pub tests_at_then: bool,
    /// The significant digits of a float as text.
    pub float_digits: usize,
    /// Whether a float that those do not identify gets all of its digits.
    pub floats_read_back: bool,

    // Messages.
    pub long_call_chain: &'static str,
    /// Whether a broken rule of scope is on the line of its last token, and not that of the next.
    pub blames_last_token: bool,
    /// What a `goto` that skips a declaration calls it.
    pub skipped_declaration: &'static str,
    /// Whether a stray `break` is reported where it stands, and not at the end of its function.
    pub refuses_break_at_once: bool,
    /// What stands for the line in a stripped chunk.
    pub unknown_line: &'static str,
    /// Whether a method that Lua's instruction for methods could not reach is called a field.
    pub calls_far_methods_fields: bool,
    /// Whether a traceback prefers a function's name in `package.loaded` to its caller's name for it.
    pub prefers_module_names: bool,

    // The library.
    /// Whether `math` has the functions that the manual has dropped, and `debug` has `setcstacklimit`.
    pub has_legacy_functions: bool,
    pub has_table_create: bool,
    /// The options of `collectgarbage` that it lacks.
    pub missing_collector_options: &'static [&'static str],
    /// Whether the options `incremental` and `generational` take settings.
    pub modes_take_settings: bool,
    /// The bytes in a unit of `collectgarbage("step", n)`.
    pub step_unit: usize,
    /// How many values `pairs` gives.
    pub pairs_results: usize,
    /// Whether `coroutine.close` takes the running coroutine.
    pub closes_running_coroutines: bool,
    /// Whether `utf8.offset` also gives where the character ends.
    pub gives_character_ends: bool,
    /// Whether `write` marks an integral float as `tostring` does.
    pub writes_integral_floats: bool,
    /// Whether a `write` that fails also gives how many bytes it wrote.
    pub counts_failed_writes: bool,
    /// Whether `debug.getinfo` has `extraargs`.
    pub reports_extra_arguments: bool,
    /// The letters that the mode of `load` may not have.
    pub refused_modes: &'static [u8],
    /// Whether `string.dump` takes a native function for a bad argument.
    pub dump_blames_argument: bool,
    /// The greatest size that a format of `string.pack` may name.
    pub max_packed_size: usize,

    // The command.
    /// Whether the prompt warns that a `local` ends with its line.
    pub warns_of_locals: bool,
}

static LUA_54: Rules = Rules {
    number: "5.4",

    has_global_declarations: false,
    has_vararg_tables: false,
    has_leading_attributes: false,
    has_const_loop_variables: false,
    shares_loop_state: false,
    max_returns: usize::MAX,

    max_call_chain: 2000,
    nil_error: None,
    closes_with_nil: true,
    derives_less_equal: true,
    tests_at_then: true,
    float_digits: 14,
    floats_read_back: false,

    long_call_chain: "'__call' chain too long; possible loop",
    blames_last_token: false,
    skipped_declaration: "local ",
    refuses_break_at_once: false,
    unknown_line: "-1",
    calls_far_methods_fields: false,
    prefers_module_names: true,

    has_legacy_functions: true,
    has_table_create: false,
    missing_collector_options: &["param"],
    modes_take_settings: true,
    step_unit: 1024,
    pairs_results: 3,
    closes_running_coroutines: false,
    gives_character_ends: false,
    writes_integral_floats: false,
    counts_failed_writes: false,
    reports_extra_arguments: false,
    refused_modes: b"",
    dump_blames_argument: false,
    max_packed_size: i32::MAX as usize,

    warns_of_locals: false,
};

static LUA_55: Rules = Rules {
    number: "5.5",

    has_global_declarations: true,
    has_vararg_tables: true,
    has_leading_attributes: true,
    has_const_loop_variables: true,
    shares_loop_state: true,
    max_returns: 254,

    max_call_chain: 15,
    nil_error: Some("<no error object>"),
    closes_with_nil: false,
    derives_less_equal: false,
    tests_at_then: false,
    float_digits: 15,
    floats_read_back: true,

    long_call_chain: "'__call' chain too long",
    blames_last_token: true,
    skipped_declaration: "",
    refuses_break_at_once: true,
    unknown_line: "?",
    calls_far_methods_fields: true,
    prefers_module_names: false,

    has_legacy_functions: false,
    has_table_create: true,
    missing_collector_options: &["setpause", "setstepmul"],
    modes_take_settings: false,
    step_unit: 1,
    pairs_results: 4,
    closes_running_coroutines: true,
    gives_character_ends: true,
    writes_integral_floats: true,
    counts_failed_writes: true,
    reports_extra_arguments: true,
    refused_modes: b"B",
    dump_blames_argument: true,
    max_packed_size: isize::MAX as usize,

    warns_of_locals: true,
};
