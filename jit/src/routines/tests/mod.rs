//! Runs routines alone, on generated inputs, and compares each with its twin in the vm.
//!
//! Those that need real frames are tested from scripts instead, in `jit/tests/twins.rs`.

mod heap;
mod lookups;
mod moves;
mod selector;

use fastrand::Rng;
use perilune_vm::Runtime;

use super::{Assembly, Output};
use crate::compile::Machine;
use crate::layout;
use crate::masm::{MacroAssembler, Memory, Register, Source, word_at};
use crate::target::{FRAME, TAG, TARGET};

/// A test's frame has a word for each register, and then as many slots.
const WORDS: usize = 2 * Register::COUNT;

fn word(index: usize) -> Memory {
    word_at(FRAME, (index * size_of::<u64>()) as i32)
}

fn allocated_registers() -> impl Iterator<Item = Register> {
    TARGET.registers.words.iter().chain(TARGET.registers.floats).copied()
}

struct Bench {
    context: Runtime,
    machine: Machine,
    random: Rng,
    expected_bytes: usize,
}

impl Bench {
    fn new() -> Self {
        // SAFETY: nothing is kept across a collection.
        let mut context = unsafe { Runtime::new() };
        let Ok(machine) = Machine::new(&mut context, 1 << 20) else { panic!("there is no code memory") };
        Self { context, machine, random: Rng::with_seed(1), expected_bytes: 1 }
    }

    fn random_words(&mut self) -> [u64; WORDS] {
        std::array::from_fn(|_| self.random.u64(..))
    }

    /// Runs code with `words` in the allocator's registers and the slots, and gives what those hold afterwards.
    fn execute(&mut self, mut words: [u64; WORDS], emit: impl FnOnce(&mut Assembly)) -> [u64; WORDS] {
        let mut asm = Assembly::new(self.expected_bytes);
        asm.enter_native_frame();
        allocated_registers().for_each(|register| asm.load(register, word(register.index())));
        emit(&mut asm);
        allocated_registers().for_each(|register| asm.store(word(register.index()), register));
        // After a signal, the trampoline does not look at the frame's header, which this frame lacks.
        asm.load(TAG, layout::SIGNAL_MARK);
        asm.leave_native_frame();
        asm.ret();
        let code = self.machine.place(&mut asm.finish().unwrap().0).unwrap();
        let trampoline = self.machine.trampoline();
        // SAFETY: the code keeps the convention, and reaches no further into its frame than `words`.
        unsafe { trampoline(&mut *self.context, words.as_mut_ptr().cast(), code.address(), 0, 0) };
        words
    }

    /// Runs a routine with its operands and its result wherever the allocator might put them, and gives the result. It must
    /// keep the registers that are live.
    fn run<const N: usize>(&mut self, args: [u64; N], emit: impl FnOnce(&mut Assembly, [Source; N], Output)) -> u64 {
        let (mut before, mut free) = (self.random_words(), TARGET.registers.words.to_vec());
        let result = free[self.random.usize(..free.len())];
        self.random.shuffle(&mut free);
        let sources = std::array::from_fn(|index| {
            let (place, source) = match self.random.u8(..3) {
                0 => return Source::Word(args[index] as i64),
                1 => (free[index].index(), free[index].into()),
                _ => (Register::COUNT + index, word(Register::COUNT + index).into()),
            };
            before[place] = args[index];
            source
        });
        let live = allocated_registers().filter(|&register| register != result && self.random.bool()).collect();
        let after = self.execute(before, |asm| emit(asm, sources, Output { result: Some(result), live }));
        for register in live.iter() {
            assert_eq!(after[register.index()], before[register.index()], "{register:?} was live");
        }
        after[result.index()]
    }
}
