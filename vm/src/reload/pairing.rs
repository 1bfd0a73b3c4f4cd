//! A one-to-one relation between the things of an old version and those of a new one, built up in passes.

use std::hash::Hash;

use foldhash::HashMap;

/// What a pass does when several things have one key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ties {
    /// It pairs them in the order given, since they are alike.
    InOrder,
    /// It pairs them in that order if there are as many as before.
    Balanced,
    /// It leaves them.
    Refuse,
}

/// See the module. Things are known by their indices.
pub(super) struct Pairs {
    /// By new index.
    pub old_of: Vec<Option<usize>>,
    /// By old index.
    pub new_of: Vec<Option<usize>>,
}

impl Pairs {
    pub fn new(old: usize, new: usize) -> Self {
        Self { old_of: vec![None; new], new_of: vec![None; old] }
    }

    pub fn join(&mut self, old: usize, new: usize) {
        (self.old_of[new], self.new_of[old]) = (Some(old), Some(new));
    }

    /// Pairs things that are still single and have equal keys.
    pub fn pass<Key: Hash + Eq>(
        &mut self,
        ties: Ties,
        old: impl Iterator<Item = (usize, Key)>,
        new: impl Iterator<Item = (usize, Key)>,
    ) {
        let mut groups: HashMap<Key, [Vec<usize>; 2]> = HashMap::default();
        for (index, key) in old.filter(|&(index, _)| self.new_of[index].is_none()) {
            groups.entry(key).or_default()[0].push(index);
        }
        if groups.is_empty() {
            return;
        }
        for (index, key) in new.filter(|&(index, _)| self.old_of[index].is_none()) {
            groups.get_mut(&key).into_iter().for_each(|group| group[1].push(index));
        }
        for [old, new] in groups.into_values() {
            let is_clear = match ties {
                Ties::InOrder => true,
                Ties::Balanced => old.len() == new.len(),
                Ties::Refuse => (old.len(), new.len()) == (1, 1),
            };
            if is_clear {
                old.into_iter().zip(new).for_each(|(old, new)| self.join(old, new));
            }
        }
    }
}
