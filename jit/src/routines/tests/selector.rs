//! The target's instructions, held to the IR's own arithmetic, with operands wherever the allocator might leave them.

use super::{Bench, WORDS, word};
use crate::ir::{Cond, FloatOp, IntOp, Rounding, evaluate, fold};
use crate::masm::{Comparison, Condition, MacroAssembler, Memory, Register, Selector, Size, Source};
use crate::routines::Assembly;
use crate::target::{FRAME, S0, TARGET};

/// Around the edges of what an instruction can hold.
fn any_word(bench: &mut Bench) -> u64 {
    let random = &mut bench.random;
    let near_power = (1u64 << random.u32(..64)).wrapping_add_signed(random.i64(-1..=1));
    let word =
        [near_power, random.u64(..5), random.u64(..) >> random.u32(..64), random.u64(..4096) << 12][random.usize(..4)];
    if random.bool() { word } else { word.wrapping_neg() }
}

fn any_float(bench: &mut Bench) -> u64 {
    let floats = [0.0, 0.5, 1.0, 2.5, 0.1, 31.0, 1e300, 2f64.powi(63), 2f64.powi(53), f64::INFINITY, f64::NAN, 5e-324];
    floats[bench.random.usize(..floats.len())].to_bits() | u64::from(bench.random.bool()) << 63
}

/// Runs a check many times, in code of each size for which a target may choose other instructions.
fn repeat(check: impl Fn(&mut Bench)) {
    let mut bench = Bench::new();
    for bytes in [1, 1 << 16, 1 << 21] {
        bench.expected_bytes = bytes;
        (0..1500).for_each(|_| check(&mut bench));
    }
}

/// Runs code on two floats, each of them a constant, in a register or in memory. Gives its result, and what it leaves in `S0`.
fn run_on_floats(
    bench: &mut Bench,
    floats: [u64; 2],
    emit: impl FnOnce(&mut Assembly, Register, [Source; 2]),
) -> [u64; 2] {
    let (mut before, registers) = (bench.random_words(), TARGET.registers.floats);
    let sources = [0, 1].map(|index| {
        let (place, source) = match bench.random.u8(..3) {
            0 => return Source::Float(floats[index]),
            1 => (registers[index].index(), registers[index].into()),
            _ => (Register::COUNT + index, word(Register::COUNT + index).into()),
        };
        before[place] = floats[index];
        source
    });
    let result = registers[bench.random.usize(..3)];
    let after = bench.execute(before, |asm| {
        emit(asm, result, sources);
        asm.store(word(Register::COUNT), S0);
    });
    [after[result.index()], after[Register::COUNT]]
}

/// Puts in `result` whether a jump is taken.
fn outcome(asm: &mut Assembly, result: Register, comparison: Comparison) {
    let (taken, done) = (asm.label(), asm.label());
    asm.jump_if(comparison, taken);
    asm.load(result, 0);
    asm.jump(done);
    asm.bind(taken);
    asm.load(result, 1);
    asm.bind(done);
}

#[test]
fn integers_are_computed_as_they_are_folded() {
    use IntOp::*;
    repeat(|bench| {
        let op = bench.random.choice([Add, Sub, Mul, MulHigh, And, Or, Xor, Shl, Shr, Sar, FloorDiv, Mod]).unwrap();
        let args @ [left, right] = [any_word(bench), any_word(bench)];
        if right != 0 || !matches!(op, FloorDiv | Mod) {
            let result =
                bench.run(args, |asm, [left, right], output| asm.integer(op, output.result.unwrap(), left, right));
            assert_eq!(result as i64, fold(op, left as i64, right as i64), "{op:?} {args:x?}");
        }
    });
}

#[test]
fn narrow_integers_are_divided_as_they_are_folded() {
    repeat(|bench| {
        let op = bench.random.choice([IntOp::Div32, IntOp::Mod32]).unwrap();
        let args @ [left, right] = [0, 1].map(|least| u64::from(any_word(bench) as u32).max(least));
        let result = bench.run(args, |asm, [left, right], output| asm.integer(op, output.result.unwrap(), left, right));
        assert_eq!(result as i64, fold(op, left as i64, right as i64), "{op:?} {args:x?}");
    });
}

#[test]
fn comparisons_of_words_jump_and_select() {
    use Cond::*;
    repeat(|bench| {
        let cond = bench.random.choice([Equal, Less, LessEqual, Below, BelowEqual, Disjoint, Among]).unwrap();
        let condition = Condition { cond, is_negated: bench.random.bool() };
        let [mut left, mut right, yes, far] = [(); 4].map(|()| any_word(bench));
        let no = bench.random.choice([yes.wrapping_add(1), yes.wrapping_sub(1), far]).unwrap();
        if cond == Among {
            (left, right) = (left % 16, right % (1 << 16));
        } else if bench.random.u8(..4) == 0 {
            left = right;
        }
        let holds = evaluate(cond, left, right) != condition.is_negated;
        let jumped = bench.run([left, right], |asm, [left, right], output| {
            outcome(asm, output.result.unwrap(), Comparison(condition, left, right))
        });
        let selected = bench.run([left, right, yes, no], |asm, [left, right, yes, no], output| {
            asm.select(Comparison(condition, left, right), output.result.unwrap(), yes, no)
        });
        assert_eq!(
            (jumped, selected),
            (holds.into(), if holds { yes } else { no }),
            "{condition:?} {left:x} {right:x}"
        );
    });
}

#[test]
fn comparisons_of_floats_know_nan() {
    repeat(|bench| {
        let cond = bench.random.choice([Cond::FloatEqual, Cond::FloatLess, Cond::FloatLessEqual]).unwrap();
        let (condition, floats) =
            (Condition { cond, is_negated: bench.random.bool() }, [any_float(bench), any_float(bench)]);
        let [_, jumped] =
            run_on_floats(bench, floats, |asm, _, [left, right]| outcome(asm, S0, Comparison(condition, left, right)));
        assert_eq!(
            jumped == 1,
            evaluate(cond, floats[0], floats[1]) != condition.is_negated,
            "{condition:?} {floats:x?}"
        );
    });
}

#[test]
fn floats_are_computed_to_the_bit() {
    use FloatOp::*;
    repeat(|bench| {
        let op = bench.random.choice([Add, Sub, Mul, Div, Min, Max, And, Xor]).unwrap();
        let mut floats = [any_float(bench), any_float(bench)];
        floats[1] ^= if op == And { u64::MAX } else { 0 };
        let [left, right] = floats.map(f64::from_bits);
        let expected = match op {
            // Which of the two survives is up to Rust's compiler.
            Add | Mul if left.is_nan() && right.is_nan() => return,
            Add => left + right,
            Sub => left - right,
            Mul => left * right,
            Div => left / right,
            Min => [right, left][usize::from(left < right)],
            Max => [right, left][usize::from(left > right)],
            And => f64::from_bits(floats[0] & floats[1]),
            Xor => f64::from_bits(floats[0] ^ floats[1]),
        };
        let [result, _] = run_on_floats(bench, floats, |asm, result, [left, right]| asm.real(op, result, left, right));
        assert_eq!(result, expected.to_bits(), "{op:?} {left} {right}");
    });
}

#[test]
fn floats_are_rounded_and_converted() {
    repeat(|bench| {
        let bits = any_float(bench);
        let float = f64::from_bits(bits);
        if (TARGET.can_round)() && !float.is_nan() {
            let (rounding, expected) =
                bench.random.choice([(Rounding::Down, float.floor()), (Rounding::Up, float.ceil())]).unwrap();
            let [result, _] =
                run_on_floats(bench, [bits; 2], |asm, result, [float, _]| asm.round(rounding, result, float));
            assert_eq!(result, expected.to_bits(), "{rounding:?} {float}");
        }
        // No float of these is this integer.
        const INEXACT: i32 = 7;
        let [_, integer] = run_on_floats(bench, [bits; 2], |asm, _, [float, _]| {
            let done = asm.label();
            let inexact = asm.slow_path(done, |asm| asm.load(S0, INEXACT));
            asm.float_to_int(float, inexact);
            asm.bind(done);
        });
        let is_integer = float.fract() == 0.0 && (-(2f64.powi(63))..2f64.powi(63)).contains(&float);
        assert_eq!(integer as i64, if is_integer { float as i64 } else { INEXACT.into() }, "{float}");
        if float.trunc().to_bits() == bits && float != i64::MIN as f64 {
            let [_, whole] = run_on_floats(bench, [bits; 2], |asm, _, [float, _]| {
                let done = asm.label();
                let too_large = asm.slow_path(done, |asm| asm.load(S0, INEXACT));
                asm.whole_to_int(float, too_large);
                asm.bind(done);
            });
            assert_eq!(whole, integer, "{float}");
        }
    });
}

#[test]
fn memory_is_reached_at_any_offset_and_index() {
    repeat(|bench| {
        let sizes = [(Size::U8, 1), (Size::U16, 2), (Size::I16, 2), (Size::U32, 4), (Size::I32, 4), (Size::Word, 8)];
        let ((size, bytes), before) = (bench.random.choice(sizes).unwrap(), bench.random_words());
        let &[base, index, first, second, ..] = TARGET.registers.words else { unreachable!() };
        let (offset, scale) = (any_word(bench) as i32 / 2, bench.random.choice([0, 1, 2, 4, 8]).unwrap());
        let memory = Memory { size, base, index: (scale != 0).then_some((index, scale)), offset };
        let next = Memory { offset: offset + bytes, ..memory };
        // The two neighbours are loaded from the slots, and stored the other way round.
        let after = bench.execute(before, |asm| {
            asm.load(index, 3);
            asm.load(base, Source::Address(FRAME, word(Register::COUNT).offset - offset - 3 * i32::from(scale)));
            asm.load(first, memory);
            asm.load(second, next);
            asm.store(next, first);
            asm.store(memory, second);
        });
        let slots =
            |words: [u64; WORDS]| u128::from(words[Register::COUNT]) | u128::from(words[Register::COUNT + 1]) << 64;
        let (bits, spare) = (8 * bytes, 64 - 8 * bytes);
        let [low, high] = [0, bits].map(|shift| (slots(before) >> shift) as u64 & u64::MAX >> spare);
        let is_signed = matches!(size, Size::I16 | Size::I32);
        let extended = |value: u64| if is_signed { ((value << spare) as i64 >> spare) as u64 } else { value };
        assert_eq!([after[first.index()], after[second.index()]], [low, high].map(extended), "{memory:?}");
        let change = u128::from(low ^ high);
        assert_eq!(slots(after), slots(before) ^ change ^ change << bits, "{memory:?}");
    });
}
