//! Virtual objects: tables, cells, closures and strings that compiled code has not allocated, and that are only lists of places.
//!
//! An object has one number in a whole graph. Each path has its own description of it.

use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::Tag;

/// What is true of a virtual object on every path.
pub struct Origin {
    pub tag: Tag,
    pub site: u64,
    /// The fields and items that a table should have room for.
    pub room: (usize, usize),
    /// A metatable must be known for one when it is allocated, and so cannot change before.
    pub is_metatable: bool,
}

/// The objects of one path, sorted by number.
#[derive(Clone, Default)]
pub struct VirtualObjects(Vec<(u32, VirtualObject)>);

impl VirtualObjects {
    pub fn get(&self, number: u32) -> Option<&VirtualObject> {
        self.0.binary_search_by_key(&number, |object| object.0).ok().map(|index| &self.0[index].1)
    }

    pub fn get_mut(&mut self, number: u32) -> Option<&mut VirtualObject> {
        self.0.binary_search_by_key(&number, |object| object.0).ok().map(|index| &mut self.0[index].1)
    }

    pub fn insert(&mut self, number: u32, object: VirtualObject) {
        match self.0.binary_search_by_key(&number, |object| object.0) {
            Ok(index) => self.0[index].1 = object,
            Err(index) => self.0.insert(index, (number, object)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|object| object.0)
    }

    /// Whether the path has allocated this object.
    pub fn is_real(&self, number: u32) -> bool {
        matches!(self.get(number), Some(VirtualObject::Real(_)))
    }

    /// How many have not been allocated.
    pub fn count_virtual(&self) -> usize {
        self.0.iter().filter(|object| !matches!(object.1, VirtualObject::Real(_))).count()
    }

    /// Forgets all but these, which are sorted.
    pub fn keep_only(&mut self, numbers: &[u32]) {
        self.0.retain(|object| numbers.binary_search(&object.0).is_ok());
    }

    /// The numbers of the objects that `roots` lead to, sorted.
    pub fn reachable(&self, roots: impl Iterator<Item = Place>) -> Vec<u32> {
        let mut found = Vec::new();
        if self.is_empty() {
            return found;
        }
        let note = |found: &mut Vec<u32>, place: Place| match place {
            Place::Object(number) if !found.contains(&number) => found.push(number),
            _ => {}
        };
        roots.for_each(|place| note(&mut found, place));
        let mut next = 0;
        while let Some(&number) = found.get(next) {
            self.get(number).into_iter().flat_map(VirtualObject::places).for_each(|&place| note(&mut found, place));
            next += 1;
        }
        found.sort_unstable();
        found
    }
}

/// Whether two descriptions of one object differ at most in their values.
pub fn same_form(left: Option<&VirtualObject>, right: Option<&VirtualObject>) -> bool {
    use VirtualObject::*;
    match (left, right) {
        (
            Some(Table { shape, metatable, items, .. }),
            Some(Table { shape: other, metatable: its, items: others, .. }),
        ) => shape == other && metatable == its && items.len() == others.len(),
        (Some(Cell(_)), Some(Cell(_)))
        | (Some(Closure { .. }), Some(Closure { .. }))
        | (Some(Text(..)), Some(Text(..)))
        | (Some(Real(_)), Some(Real(_))) => true,
        _ => false,
    }
}
