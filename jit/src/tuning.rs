//! The thresholds and limits that tests can change.

/// How hot code must be. Compiling an instruction costs about what interpreting it a few thousand times does, and
/// inlining a call what making it a hundred thousand times does. Tests lower these.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The calls of a function, and the iterations of a loop, before it is compiled quickly.
    pub calls: i32,
    pub iterations: u16,
    /// The calls and iterations that quick code makes before it is compiled thoroughly.
    pub quick_heat: i32,
    /// The same for code that was compiled before it ran, until the interpreter gets to profile it.
    pub unprofiled_heat: i32,
    /// The exits after which code is given up, in place of an allowance by its size.
    pub exits: Option<u32>,
    /// Makes one guard in about so many fail though it holds.
    pub guard_period: Option<u32>,
    /// The seed of a branch profile to use in place of the true one.
    pub made_up_profile: Option<u32>,
    /// The most words in a vector.
    pub lanes: u8,
    /// The most memory that a runtime maps for code.
    pub arena_bytes: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            calls: 1000,
            iterations: 2000,
            quick_heat: 60_000,
            unprofiled_heat: 2000,
            exits: None,
            guard_period: None,
            made_up_profile: None,
            lanes: u8::MAX,
            arena_bytes: 64 << 20,
        }
    }
}
