//! What is known of the heap on one path: shapes that were checked, and values that were loaded or stored.
//!
//! Facts die in one place, [`Facts::forget`], by what a node declares that it writes. Whoever adds the node may say more
//! exactly where it writes, with a [`Scope`]. To say nothing is always safe.

use perilune_vm::compiled::Place;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Event, LuaStr, ShapeId, Tag};

use crate::effects::Regions;
use crate::ir::{Graph, Op, Var};

const MAX_FACTS: usize = 64;

/// What a fact is about. The first variable is an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// That a table has this shape.
    Shape(Var, ShapeId),
    /// Where the fields of a table of this shape are, or that they are in its own cell.
    Fields(Var, ShapeId),
    InlineFields(Var, ShapeId),
    Metatable(Var),
    /// That a table has no such metamethod.
    Lacks(Var, Event),
    Field(Var, Gc<LuaStr>),
    /// Where an array part is, how long, and how much room it has.
    Array(Var),
    Length(Var),
    Capacity(Var),
    /// The item under an integer.
    Item(Var, Var),
    /// Any value that has the tag of that item.
    ItemTag(Var, Var),
    /// The negation of an integer, by which a tag is found. It is a fact so that no call has to keep it.
    Negation(Var),
    /// That a table has had the key 0.
    HasZero(Var),
    /// That the array part does not end in nil, so that its length is the border.
    Border(Var),
    /// The address of the slot of the key with this payload.
    Slot(Var, Var),
    Cell(Var),
    /// A closure's prototype.
    Code(Var),
    /// That an object was allocated since the collector last ran.
    Young(Var),
    /// That no code takes any part of an object for a constant, or not this field.
    Unobserved(Var),
    Unwatched(Var, Gc<LuaStr>),
}

/// The facts that a loop keeps or gives up together. It names no variable, so it means the same in every attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Layout(ShapeId),
    Field(Gc<LuaStr>),
    /// Items that are tables.
    Row,
    ItemTag,
    Other(Regions),
}

impl Location {
    /// Its first variable.
    pub fn subject(self) -> Var {
        use Location::*;
        let (Shape(var, _)
        | Fields(var, _)
        | InlineFields(var, _)
        | Metatable(var)
        | Lacks(var, _)
        | Field(var, _)
        | Array(var)
        | Length(var)
        | Capacity(var)
        | Item(var, _)
        | ItemTag(var, _)
        | Negation(var)
        | HasZero(var)
        | Border(var)
        | Slot(var, _)
        | Cell(var)
        | Code(var)
        | Young(var)
        | Unobserved(var)
        | Unwatched(var, _)) = self;
        var
    }

    /// The regions in which a write may make the fact untrue.
    fn regions(self) -> Regions {
        match self {
            Self::Shape(..) | Self::Fields(..) | Self::InlineFields(..) => Regions::SHAPE,
            // A store that changes a metamethod is a call.
            Self::Metatable(_) | Self::Lacks(..) => Regions::METATABLE,
            Self::Field(..) => Regions::FIELD,
            Self::Array(_) => Regions::ARRAY,
            Self::Length(_) => Regions::LENGTH,
            Self::Capacity(_) => Regions::CAPACITY,
            Self::Item(..) | Self::ItemTag(..) => Regions::ITEM,
            Self::Border(_) => Regions::ITEM | Regions::LENGTH,
            Self::Slot(..) => Regions::LAYOUT,
            Self::Cell(_) => Regions::CELL,
            Self::Code(_) | Self::Negation(_) | Self::HasZero(_) => Regions::CODE,
            Self::Young(_) => Regions::AGE,
            Self::Unobserved(_) | Self::Unwatched(..) => Regions::WATCH,
        }
    }
}

/// Where a node writes, within the regions that it declares.
#[derive(Clone, Copy)]
pub enum Scope {
    Any,
    /// In an object that nothing has seen yet.
    New,
    /// Not in these regions, with the operands that it has.
    Outside(Regions),
    /// The same, and only in this table.
    Table(Var, Regions),
    Cell(Var),
    /// Of the shapes, only that of this table, which has this one.
    Shape(Var, ShapeId),
    /// Of the fields, only this one.
    Field(Var, Gc<LuaStr>),
    /// Of the items, only that of this table under this key.
    Item(Var, Var),
}

impl Scope {
    /// Whether a write to `regions` in this scope may change `location`.
    fn reaches(self, regions: Regions, location: Location, graph: &Graph) -> bool {
        location.regions().intersects(regions)
            && match (self, location) {
                (Self::New, _) => false,
                (Self::Outside(spared), _) => location.regions().intersects(regions - spared),
                (Self::Table(table, spared), _) => {
                    location.regions().intersects(regions - spared) && may_alias(graph, table, location.subject())
                }
                (Self::Cell(cell), Location::Cell(other)) => may_alias(graph, cell, other),
                (
                    Self::Shape(table, shape),
                    Location::Shape(other, its) | Location::Fields(other, its) | Location::InlineFields(other, its),
                ) => shape == its && may_alias(graph, table, other),
                (Self::Field(table, key), Location::Field(other, its)) => key == its && may_alias(graph, table, other),
                (Self::Item(table, key), Location::Item(other, its) | Location::ItemTag(other, its)) => {
                    may_be_equal(graph, key, its) && may_alias(graph, table, other)
                }
                (Self::Item(table, _), Location::Border(other)) => may_alias(graph, table, other),
                _ => true,
            }
    }
}

/// Whether two variables may be one object. Each constant is a different one, and an allocation is none that was known before it.
fn may_alias(graph: &Graph, left: Var, right: Var) -> bool {
    let is_distinct = |var: Var| matches!(graph[var].op, Op::Allocate(_)) || graph[var].op.is_immediate();
    let is_new = matches!(graph[left.max(right)].op, Op::Allocate(_));
    left == right || !(is_new || is_distinct(left) && is_distinct(right))
}

/// Whether two integers may be equal. They are not if they differ by a constant.
fn may_be_equal(graph: &Graph, left: Var, right: Var) -> bool {
    graph.difference(left, right).is_none_or(|difference| difference == 0)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fact {
    pub location: Location,
    /// Nil where the location says all.
    pub value: Place,
}

impl Fact {
    pub fn kind(self) -> Kind {
        match (self.location, self.value) {
            (Location::Shape(_, shape) | Location::Fields(_, shape) | Location::InlineFields(_, shape), _) => {
                Kind::Layout(shape)
            }
            (Location::Field(_, key), _) => Kind::Field(key),
            (Location::Item(..), Place::Tagged(Tag::Table, _)) => Kind::Row,
            (Location::ItemTag(..), _) => Kind::ItemTag,
            (location, _) => Kind::Other(location.regions()),
        }
    }
}

/// See the module. The oldest come first.
#[derive(Clone, Default)]
pub struct Facts(Vec<Fact>);

impl Facts {
    pub fn get(&self, location: Location) -> Option<Place> {
        self.0.iter().find(|fact| fact.location == location).map(|fact| fact.value)
    }

    pub fn shape_of(&self, table: Var) -> Option<ShapeId> {
        self.0.iter().find_map(|fact| match fact.location {
            Location::Shape(object, shape) if object == table => Some(shape),
            _ => None,
        })
    }

    pub fn learn(&mut self, location: Location, value: Place) {
        self.0.retain(|fact| fact.location != location);
        if self.0.len() == MAX_FACTS {
            self.0.remove(0);
        }
        self.0.push(Fact { location, value });
    }

    /// Ends the facts that a write may have made untrue.
    pub fn forget(&mut self, regions: Regions, scope: Scope, graph: &Graph) {
        if !(regions - Regions::RUNTIME).is_empty() {
            self.0.retain(|fact| !scope.reaches(regions, fact.location, graph));
        }
    }

    /// Keeps only what is known on another path too.
    pub fn intersect(&mut self, other: &Self) {
        // Facts keep their order, so each is looked for from where the last was found.
        let mut start = 0;
        self.0.retain(|fact| match other.0[start..].iter().position(|other| other == fact) {
            Some(distance) => {
                start += distance + 1;
                true
            }
            None => other.0[..start].contains(fact),
        });
    }

    /// Keeps only the kinds that a loop is assumed to leave true.
    pub fn keep_kinds(&mut self, is_kept: impl Fn(Kind) -> bool) {
        self.0.retain(|fact| is_kept(fact.kind()));
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Fact> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Fact> {
        self.0.iter_mut()
    }
}
