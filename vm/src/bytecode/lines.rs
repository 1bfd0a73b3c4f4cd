//! The lines of a function's instructions.

use smallvec::SmallVec;

/// The line of each instruction, or 0 for one that raises no line event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lines(Encoding);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Encoding {
    /// Most functions are short enough for a byte: how far the line is past `base`, or 0.
    Near {
        base: u32,
        distances: SmallVec<[u8; 16]>,
    },
    Far(Box<[u32]>),
}

impl Lines {
    pub(crate) fn new(lines: &[u32]) -> Self {
        let base = lines.iter().fold(u32::MAX, |least, line| least.min(line.wrapping_sub(1)));
        let last = lines.iter().fold(0, |most, &line| line.max(most));
        Self(if last.saturating_sub(base) <= u8::MAX.into() {
            let mut distances = SmallVec::from_elem(0, lines.len());
            distances.iter_mut().zip(lines).for_each(|(distance, line)| *distance = line.saturating_sub(base) as u8);
            Encoding::Near { base, distances }
        } else {
            Encoding::Far(lines.into())
        })
    }

    /// The line of instruction `pc`, if there is one.
    #[inline]
    pub fn get(&self, pc: usize) -> Option<u32> {
        match &self.0 {
            Encoding::Near { base, distances } => {
                distances.get(pc).map(|&it| if it == 0 { 0 } else { base + u32::from(it) })
            }
            Encoding::Far(lines) => lines.get(pc).copied(),
        }
    }

    /// The lines that raise events, from instruction `pc` on.
    pub fn active_from(&self, pc: usize) -> impl Iterator<Item = u32> {
        (pc..).map_while(|pc| self.get(pc)).filter(|&line| line != 0)
    }

    /// How many instructions they are for.
    pub fn len(&self) -> usize {
        match &self.0 {
            Encoding::Near { distances, .. } => distances.len(),
            Encoding::Far(lines) => lines.len(),
        }
    }

    /// Whether there are none, as in a stripped chunk.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that they take.
    pub(crate) fn size(&self) -> usize {
        match &self.0 {
            Encoding::Near { distances, .. } => distances.len(),
            Encoding::Far(lines) => size_of_val(&**lines),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn lines_come_back_on_both_sides_of_the_span_that_a_byte_holds() {
        for lines in [&[][..], &[0, 0], &[1, 0, 255], &[1, 0, 256], &[1254, 0, 1000], &[1255, 0, 1000], &[u32::MAX, 0]]
        {
            let packed = Lines::new(lines);
            assert_eq!((0..).map_while(|pc| packed.get(pc)).collect::<Vec<_>>(), lines);
        }
    }
}
