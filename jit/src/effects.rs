//! What nodes and helpers read and write. The builder forgets facts, and passes move and remove nodes, by these alone.

bitflags::bitflags! {
    /// Parts of the runtime's state that no two kinds of store share.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Regions: u16 {
        /// A table's shape, and where its fields are.
        const SHAPE = 1;
        const METATABLE = 1 << 1;
        /// The values under short strings.
        const FIELD = 1 << 2;
        /// Where an array part is, how long, and how much room it has.
        const ARRAY = 1 << 3;
        const LENGTH = 1 << 4;
        const CAPACITY = 1 << 5;
        /// The values under all other keys.
        const ITEM = 1 << 6;
        /// Which keys a hash part has, and where.
        const HASH = 1 << 7;
        /// The content of a cell.
        const CELL = 1 << 8;
        /// A closure's prototype, which its first call after a reload replaces.
        const CODE = 1 << 9;
        /// Which objects the collector has seen.
        const AGE = 1 << 10;
        /// Which objects and fields compiled code relies on.
        const WATCH = 1 << 11;
        /// The context, the stack, and the registers that hold a second result.
        const RUNTIME = 1 << 12;
        /// The host's values in userdata, and the counts of their borrows.
        const HOST = 1 << 13;

        /// What decides where a key's slot is.
        const LAYOUT = Self::SHAPE.bits() | Self::ARRAY.bits() | Self::LENGTH.bits() | Self::HASH.bits();
        /// What a raw store can change.
        const TABLE = Self::LAYOUT.bits() | Self::CAPACITY.bits() | Self::FIELD.bits() | Self::ITEM.bits();
    }
}

/// See the module. A node with no effects depends only on its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: Regions,
    pub writes: Regions,
}

impl Effects {
    pub const NONE: Self = Self::reading(Regions::empty());
    pub const ANY: Self = Self::reading(Regions::all()).writing(Regions::all());

    pub const fn reading(reads: Regions) -> Self {
        Self { reads, writes: Regions::empty() }
    }

    pub const fn writing(self, writes: Regions) -> Self {
        Self { writes, ..self }
    }
}
