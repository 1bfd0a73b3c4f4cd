//! Addresses, as a builder puts them together.

use super::{Access, Args, Var, Width};
use crate::effects::Regions;

/// A base, an optional index with its scale, and an offset.
#[derive(Clone, Copy)]
pub struct Address {
    base: Var,
    index: Option<(Var, u8)>,
    offset: i32,
    region: Regions,
}

/// The memory at an offset from `base`, which is part of `region`.
pub fn at(region: Regions, base: Var, offset: i32) -> Address {
    Address { base, index: None, offset, region }
}

/// The same for memory that never changes.
pub fn fixed(base: Var, offset: i32) -> Address {
    at(Regions::empty(), base, offset)
}

impl Address {
    pub fn plus(self, offset: i32) -> Self {
        Self { offset: self.offset + offset, ..self }
    }

    /// The same address, as part of another region.
    pub fn within(self, region: Regions) -> Self {
        Self { region, ..self }
    }

    pub fn indexed(self, index: Var, scale: u8) -> Self {
        Self { index: Some((index, scale)), ..self }
    }

    /// The access and the operands of a load, or of a store of `value`.
    pub fn parts(self, width: Width, value: Option<Var>) -> (Access, Args) {
        let Self { base, index, offset, region } = self;
        let access = Access { width, offset, scale: index.map_or(0, |index| index.1), region };
        (access, [base].into_iter().chain(value).chain(index.map(|index| index.0)).collect())
    }
}
