//! A queue for lists of millions of objects, none of whose operations takes long.

use std::collections::VecDeque;

/// The items of a full segment.
const SEGMENT: usize = 1024;

/// A double-ended queue in segments. So it grows without copying, frees its memory as it empties, and is joined to another
/// without a look at the items.
pub(crate) struct Queue<T> {
    /// None is empty.
    segments: VecDeque<VecDeque<T>>,
    length: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { segments: VecDeque::new(), length: 0 }
    }
}

impl<T> Queue<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.length
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.segments.iter().flatten()
    }

    pub(crate) fn back_mut(&mut self) -> Option<&mut T> {
        self.segments.back_mut()?.back_mut()
    }

    #[inline]
    pub(crate) fn push_back(&mut self, item: T) {
        match self.segments.back_mut() {
            Some(last) if last.len() < SEGMENT => last.push_back(item),
            _ => self.add_segment(item),
        }
        self.length += 1;
    }

    #[cold]
    fn add_segment(&mut self, item: T) {
        let mut segment = VecDeque::with_capacity(self.length.clamp(4, SEGMENT).next_power_of_two());
        segment.push_back(item);
        self.segments.push_back(segment);
    }

    #[inline]
    pub(crate) fn pop_front(&mut self) -> Option<T> {
        let first = self.segments.front_mut()?;
        let item = first.pop_front();
        if first.is_empty() {
            self.segments.pop_front();
        }
        self.length -= 1;
        item
    }

    #[inline]
    pub(crate) fn pop_back(&mut self) -> Option<T> {
        let last = self.segments.back_mut()?;
        let item = last.pop_back();
        if last.is_empty() {
            self.segments.pop_back();
        }
        self.length -= 1;
        item
    }

    /// Moves all of `other` to the back.
    pub(crate) fn append(&mut self, other: &mut Self) {
        if self.length == 0 {
            return std::mem::swap(self, other);
        }
        self.segments.append(&mut other.segments);
        self.length += std::mem::take(&mut other.length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_queues_keep_their_order_at_both_ends() {
        let (mut front, mut back) = (Queue::default(), Queue::default());
        (0..1500).for_each(|item| front.push_back(item));
        (1500..4000).for_each(|item| back.push_back(item));
        front.append(&mut back);
        assert_eq!((front.len(), back.len(), back.pop_front()), (4000, 0, None));
        assert!((0..1600).all(|item| front.pop_front() == Some(item)));
        assert!((1600..4000).rev().all(|item| front.pop_back() == Some(item)));
        assert_eq!(front.pop_back(), None);
    }
}
