//! The body of a vectorised loop, which does several iterations of a loop over lists at once.

use super::{FloatOp, IntOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(pub u32);

/// The tags, or the payloads, that successive iterations access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// Which of the kernel's pointers. With the offset it gives the first iteration's address.
    pub pointer: usize,
    pub offset: i32,
    /// The bytes from one iteration's address to the next.
    pub stride: i8,
}

/// What is done to each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    Real(FloatOp),
    Sqrt,
    /// A sum, a difference or a bitwise operation.
    Int(IntOp),
    /// `Shl` or `Shr`, by a constant.
    Shift(IntOp, u8),
    /// All ones where the first operand is the greater integer, and zeros elsewhere.
    Greater,
}

/// A step of a kernel. Vectors are known by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorStep {
    Load(usize, Stream),
    Store(Stream, usize),
    StoreTags(Stream, u8),
    /// The result, and the operands. One with a single operand has it twice.
    Compute(VectorOp, usize, [usize; 2]),
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub lanes: u8,
    pub pointers: usize,
    /// The vectors that have an operand of the node in every lane.
    pub splats: Vec<usize>,
    /// The kernel stops before a group of iterations in which one of these has another tag.
    pub expected_tags: Vec<(Stream, u8)>,
    pub steps: Vec<VectorStep>,
    /// The vector that starts as zeros and whose lanes are added up at the end, and the one that replaces it after the steps.
    pub sum: Option<[usize; 2]>,
}

impl VectorStep {
    fn operands(&mut self) -> &mut [usize] {
        match self {
            Self::Load(..) | Self::StoreTags(..) => &mut [],
            Self::Store(_, vector) => std::slice::from_mut(vector),
            Self::Compute(.., operands) => operands,
        }
    }
}

impl Kernel {
    /// Renumbers `vectors` that are each written once as registers, if so many are enough. A result shares its register with
    /// no operand but the first.
    pub fn assign_registers(mut self, vectors: usize, registers: usize) -> Option<Self> {
        let mut last_uses = vec![None; vectors];
        for (position, step) in self.steps.iter_mut().enumerate() {
            step.operands().iter().for_each(|&vector| last_uses[vector] = Some(position));
        }
        self.splats.iter().chain(self.sum.iter().flatten()).for_each(|&kept| last_uses[kept] = None);
        let (mut free, mut assigned): (Vec<usize>, _) = ((0..registers).rev().collect(), vec![0; vectors]);
        for &vector in self.splats.iter().chain(self.sum.iter().map(|sum| &sum[0])) {
            assigned[vector] = free.pop()?;
        }
        for (position, step) in self.steps.iter_mut().enumerate() {
            let mut release = |vector: Option<&usize>, free: &mut Vec<usize>, assigned: &[usize]| {
                let dead = vector.filter(|&&vector| last_uses[vector].take_if(|last| *last == position).is_some());
                free.extend(dead.map(|&vector| assigned[vector]));
            };
            release(step.operands().first(), &mut free, &assigned);
            if let VectorStep::Load(result, _) | VectorStep::Compute(_, result, _) = step {
                assigned[*result] = free.pop()?;
                *result = assigned[*result];
            }
            release(step.operands().last(), &mut free, &assigned);
            step.operands().iter_mut().for_each(|vector| *vector = assigned[*vector]);
        }
        self.splats.iter_mut().chain(self.sum.iter_mut().flatten()).for_each(|vector| *vector = assigned[*vector]);
        Some(self)
    }
}
