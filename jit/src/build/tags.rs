//! What the variables that hold tags can be: everywhere, and where a guard or a branch has proved more.

use foldhash::HashMap;
use perilune_vm::object::Seen;
use smallvec::SmallVec;

use super::types::ANY;
use crate::ir::{BlockId, Graph, Var};

#[derive(Clone, Copy)]
struct Declaration {
    tags: Seen,
    has_proofs: bool,
}

/// See the module.
#[derive(Default)]
pub struct TagRanges {
    /// By variable. Those past its end can be anything.
    declarations: Vec<Declaration>,
    /// What has been proved of a variable, and from which block on.
    proofs: HashMap<Var, SmallVec<[(BlockId, Seen); 2]>>,
}

impl TagRanges {
    fn declaration(&mut self, tag: Var) -> &mut Declaration {
        let length = self.declarations.len().max(tag.index() + 1);
        self.declarations.resize(length, Declaration { tags: ANY, has_proofs: false });
        &mut self.declarations[tag.index()]
    }

    /// Says what a variable can be anywhere.
    pub fn declare(&mut self, tag: Var, tags: Seen) {
        self.declaration(tag).tags = tags;
    }

    /// Says what it can be wherever `block` dominates.
    pub fn prove(&mut self, tag: Var, block: BlockId, tags: Seen) {
        self.declaration(tag).has_proofs = true;
        self.proofs.entry(tag).or_default().push((block, tags));
    }

    pub fn declared(&self, tag: Var) -> Seen {
        self.declarations.get(tag.index()).map_or(ANY, |declaration| declaration.tags)
    }

    /// What a variable can be in `block`.
    pub fn at(&self, tag: Var, block: BlockId, graph: &Graph) -> Seen {
        if !self.declarations.get(tag.index()).is_some_and(|declaration| declaration.has_proofs) {
            return self.declared(tag);
        }
        let holding = self.proofs.get(&tag).into_iter().flatten().filter(|proof| graph.dominates(proof.0, block));
        holding.fold(self.declared(tag), |tags, proof| tags & proof.1)
    }

    /// Forgets what was proved in the blocks from `first` on.
    pub fn roll_back(&mut self, first: BlockId) {
        self.proofs.retain(|_, proofs| {
            proofs.retain(|proof| proof.0 < first);
            !proofs.is_empty()
        });
    }
}
