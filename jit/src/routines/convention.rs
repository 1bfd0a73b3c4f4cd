//! Where the target's calling convention puts the words of a call.

use smallvec::SmallVec;

use crate::foreign::Signature;
use crate::masm::{Memory, Source, word_at};
use crate::target::{NATIVE_STACK, TARGET};

const WORD: usize = size_of::<u64>();
const PAIR: i32 = 2 * WORD as i32;

/// Offsets are from the native stack pointer, as it is at the call.
#[derive(Default)]
pub struct Placement {
    /// The register or the memory for each word of the arguments.
    pub words: SmallVec<[Source; 8]>,
    /// The offset of each pair that is passed as its address, and the place of that address.
    pub addresses: SmallVec<[(i32, Source); 2]>,
    /// The same for a pair that is returned in memory.
    pub result: Option<(i32, Source)>,
    /// What the call takes of the native stack.
    pub bytes: i32,
}

/// The two words of a pair.
pub fn pair_at(first: Memory) -> [Memory; 2] {
    [first, Memory { offset: first.offset + WORD as i32, ..first }]
}

impl Placement {
    /// For a function whose parameters are no floats.
    pub fn of(signature: Signature) -> Self {
        let convention = &TARGET.convention;
        let is_in_memory = |size: usize| size > WORD && convention.has_pairs_in_memory;
        let stack_place =
            |index: usize| convention.shadow_bytes + index.saturating_sub(convention.word_arguments.len()) * WORD;
        let mut places = (0..).map(|index| match convention.word_arguments.get(index) {
            Some(&register) => Source::from(register),
            None => word_at(NATIVE_STACK, stack_place(index) as i32).into(),
        });
        let mut next_place = || places.next().expect("the stack has no end");
        let places_for = |&size: &usize| if is_in_memory(size) { 1 } else { size.div_ceil(WORD) };
        let count =
            usize::from(is_in_memory(signature.result)) + signature.parameters.iter().map(places_for).sum::<usize>();
        // Pairs lie above the arguments, and are aligned as the stack is.
        let mut end = stack_place(count).next_multiple_of(convention.stack_alignment) as i32;
        let mut placement = Self::default();
        if is_in_memory(signature.result) {
            placement.result = Some((end, next_place()));
            end += PAIR;
        }
        for size in signature.parameters {
            if is_in_memory(*size) {
                placement.words.extend(pair_at(word_at(NATIVE_STACK, end)).map(Source::from));
                placement.addresses.push((end, next_place()));
                end += PAIR;
            } else {
                placement.words.extend((0..places_for(size)).map(|_| next_place()));
            }
        }
        Self { bytes: end, ..placement }
    }
}
