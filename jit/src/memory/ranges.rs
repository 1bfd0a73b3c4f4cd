//! Which parts of some memory are free.

use std::collections::BTreeMap;
use std::ops::Range;

/// The sizes of the free ranges, by offset. No two of them touch.
pub struct FreeRanges(BTreeMap<usize, usize>);

impl FreeRanges {
    pub fn new(range: Range<usize>) -> Self {
        Self(BTreeMap::from([(range.start, range.len())]))
    }

    /// Gives the offset of the first range that is large enough.
    pub fn take(&mut self, size: usize) -> Option<usize> {
        let (&offset, &room) = self.0.iter().find(|range| *range.1 >= size)?;
        self.0.remove(&offset);
        self.0.extend((room > size).then_some((offset + size, room - size)));
        Some(offset)
    }

    pub fn give_back(&mut self, offset: usize, size: usize) {
        let size = size + self.0.remove(&(offset + size)).unwrap_or(0);
        match self.0.range_mut(..offset).next_back() {
            Some((&before, room)) if before + *room == offset => *room += size,
            _ => drop(self.0.insert(offset, size)),
        }
    }
}
