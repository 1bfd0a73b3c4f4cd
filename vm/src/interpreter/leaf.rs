//! The leaf of each handler: as much of it as calls nothing.

use super::machine::{Flow, Machine, Position, Stop};
use crate::Context;
use crate::bytecode::Opcode;
use crate::object::{Handler, Returned};

/// How a leaf has ended.
pub(super) enum Exit {
    /// The position has moved on, in this way.
    Moved(#[cfg_attr(not(threaded), expect(dead_code, reason = "a loop has one jump for both"))] Flow),
    /// The instruction at the position, which has this opcode, must run in full.
    NeedsCall(Opcode),
    /// A frame has returned to a caller that this interpreter does not run.
    Return(Returned),
}

/// Runs the leaf of the handler `NUMBER`, which is that of the instruction at `position`. With the JIT on, little of the
/// interpreted code is hot, so a fused handler runs only its first instruction and takes less of the processor's cache.
#[cfg_attr(not(debug_build), inline(always))]
#[cfg_attr(debug_build, inline(never))]
pub(super) fn run<const NUMBER: u8, const PROFILE: bool>(context: &mut Context, position: &mut Position) -> Exit {
    let (first, second) = const { Handler::numbered(NUMBER).forms() };
    let (step, opcode) =
        match (Machine::<PROFILE, false>::step(context, position, first, true), second.filter(|_| !PROFILE)) {
            (Ok(Flow::Next), Some(second)) => {
                (Machine::<PROFILE, false>::step(context, position, second, true), second.opcode)
            }
            (step, _) => (step, first.opcode),
        };
    match step {
        Ok(flow) => Exit::Moved(flow),
        Err(Stop::NeedsCall) => Exit::NeedsCall(opcode),
        Err(Stop::Return(returned)) => Exit::Return(returned),
        Err(Stop::Signal(_)) => unreachable!("a leaf raises no signal"),
    }
}

/// Gives a macro the numbers below [`Handler::LEAVES`], since a constant argument or a pattern must be spelled out.
macro_rules! with_leaf_numbers {
    ($receiver:ident) => {
        $receiver! {
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
            20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39
            40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59
            60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79
            80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99
            100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119
            120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139
            140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159
            160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183
        }
    };
}
pub(super) use with_leaf_numbers;
