//! Making virtual objects, and allocating them once they escape.

use perilune_vm::compiled::{Assembly, Place, VirtualObject};
use perilune_vm::heap::{Header, MAX_SMALL, size_class};
use perilune_vm::object::{Closure, Origin as ArrayOrigin, ShapeId, Table, Tag};
use perilune_vm::runtime::Objects;

use super::Builder;
use super::facts::{Location, Scope};
use super::memory::Slot;
use super::objects::Origin;
use super::state::NIL;
use super::types::ANY;
use crate::effects::Regions;
use crate::helpers::Helper;
use crate::ir::{Address, Cond, IntOp, Op, Rep, Var, Width, at};
use crate::layout;

/// The most fields, and the most items, that a virtual table has.
pub(super) const MAX_VIRTUAL_SLOTS: usize = 28;
/// The most objects that are virtual at once. It bounds the size of frame states, and the depth of an escape.
const MAX_VIRTUAL_OBJECTS: usize = 64;
/// The most upvalues that a virtual closure has.
pub(super) const MAX_VIRTUAL_CELLS: usize = (MAX_SMALL - size_of::<Closure>()) / size_of::<usize>();
/// What the collector is charged for the allocations that were optimised away on a path.
const NOTIONAL_BYTES: i64 = 16;

impl Builder<'_> {
    pub(super) fn new_object(&mut self, tag: Tag, room: (usize, usize), object: VirtualObject) -> Place {
        let number = self.origins.len() as u32;
        self.origins.push(Origin { tag, site: self.site(), room, is_metatable: false });
        self.state.objects.insert(number, object);
        self.state.virtual_allocations += u32::from(tag != Tag::Cell);
        if self.state.objects.count_virtual() > self.request.stack.of(MAX_VIRTUAL_OBJECTS) {
            self.escape(Place::Object(number))
        } else {
            Place::Object(number)
        }
    }

    /// Charges the collector's budget for the allocations that this path has done without. A script may make garbage only to
    /// have the collector run, so every way of repeating code passes here: a back edge, a call, and a return.
    pub(super) fn charge_virtual_allocations(&mut self) {
        if std::mem::take(&mut self.state.virtual_allocations) > 0 {
            let budget = self.in_context(layout::BUDGET);
            let new = self.add_in_place(budget, -NOTIONAL_BYTES);
            self.runtime_if(Cond::Less, new, 0, Helper::RequestPoll, &[]);
        }
    }

    /// The description of an object that is still virtual.
    pub(super) fn virtual_object(&mut self, place: Place) -> Option<&mut VirtualObject> {
        let Place::Object(number) = self.resolve(place) else { return None };
        self.state.objects.get_mut(number)
    }

    /// The shape of a table that is still virtual.
    pub(super) fn virtual_shape(&mut self, place: Place) -> Option<ShapeId> {
        if let VirtualObject::Table { shape, .. } = self.virtual_object(place)? { Some(*shape) } else { None }
    }

    /// A shape as a constant of the code, which keeps it alive.
    pub(super) fn shape_word(&mut self, shape: ShapeId) -> Var {
        self.heap.hold_shape(shape);
        self.graph.word(shape.0.into())
    }

    /// Allocates a value if it is virtual.
    pub(super) fn escape(&mut self, place: Place) -> Place {
        let place = self.resolve(place);
        let Place::Object(number) = place else { return place };
        if self.state.is_dead {
            return place;
        }
        let object = self.state.objects.get(number).expect("a live place leads to an object").clone();
        let Origin { tag, room, is_metatable, .. } = self.origins[number as usize];
        let (size, room) = match &object {
            VirtualObject::Table { fields, items, .. } => {
                let wanted = (room.0.max(fields.len()), room.1.max(items.len()));
                let room = if Objects::inline_capacities(wanted.0, wanted.1) == wanted {
                    wanted
                } else {
                    (fields.len(), items.len())
                };
                (Table::size(room.0, room.1), room)
            }
            VirtualObject::Closure { cells, .. } => (Closure::size(cells.len()), room),
            _ => (layout::SLOT as usize, room),
        };
        let cell = match &object {
            VirtualObject::Text(assembly, pieces) => self.assemble(*assembly, pieces),
            _ => self.add(Op::Allocate(size_class(size) as u8), &[], Rep::Word),
        };
        let real = Place::Tagged(tag, cell);
        if let Some(object) = self.state.objects.get_mut(number) {
            *object = VirtualObject::Real(real);
        }
        // An exit from before would make a second object.
        self.current = None;
        self.state.virtual_allocations -= u32::from(tag != Tag::Cell && self.state.virtual_allocations > 0);
        if tag != Tag::String {
            self.establish(Location::Young(cell));
        }
        match object {
            VirtualObject::Table { shape, metatable, fields, items } => {
                let flags = if is_metatable { Header::METATABLE | Header::OBSERVED } else { 0 };
                self.write_table(cell, flags, shape, room, metatable, (&fields, &items));
            }
            VirtualObject::Cell(value) => {
                // Its header is clear but for the tag, as a new field's marks are.
                self.store_new_field(Scope::New, within(cell, 0), value);
                self.learn(Location::Cell(cell), value);
                self.establish(Location::Unobserved(cell));
            }
            VirtualObject::Closure { proto, cells } => {
                let family = i64::from(proto.id) << (8 * layout::CLOSURE_FAMILY);
                self.initialise_with(cell, 0, (cells.len() as i64) << (8 * layout::AUX) | family);
                let (proto, start) = (
                    self.bits(Place::Constant(proto.into())),
                    self.ir().int_with(IntOp::Add, cell, layout::CLOSURE_SIZE.into()),
                );
                self.initialise(cell, layout::CLOSURE_PROTO, proto);
                self.initialise(cell, layout::CLOSURE_CELLS, start);
                for (offset, captured) in (layout::CLOSURE_SIZE..).step_by(size_of::<usize>()).zip(cells) {
                    let captured = self.bits(captured);
                    self.initialise(cell, offset, captured);
                }
            }
            VirtualObject::Text(..) | VirtualObject::Real(_) => {}
        }
        real
    }

    /// Makes a string. None of its pieces is virtual.
    fn assemble(&mut self, assembly: Assembly, pieces: &[Place]) -> Var {
        if assembly == Assembly::Part {
            let args = [0, 1, 2].map(|index| self.bits(pieces[index]));
            return self.runtime(Helper::Part, &args);
        }
        let slots = self.in_context(layout::PIECES);
        for (offset, &piece) in (0..).step_by(layout::SLOT as usize).zip(pieces) {
            self.store_value(Scope::Any, slots.plus(offset), piece, ANY);
        }
        let count = self.graph.word(pieces.len() as i64);
        self.runtime(if assembly == Assembly::Join { Helper::JoinPieces } else { Helper::FormatPieces }, &[count])
    }

    fn write_table(
        &mut self,
        table: Var,
        flags: u8,
        shape: ShapeId,
        room: (usize, usize),
        metatable: Place,
        (fields, items): (&[Place], &[Place]),
    ) {
        self.heap.hold_shape(shape);
        let header = (room.0 as i64) << (8 * layout::AUX)
            | i64::from(flags) << (8 * layout::FLAGS)
            | i64::from(shape.0) << (8 * layout::SHAPE);
        let origin = (Table::size(room.0, 0) + ArrayOrigin::front(room.1)) as i32;
        self.initialise_with(table, 0, header);
        let metatable = self.bits(metatable);
        let field_start = self.ir().int_with(IntOp::Add, table, layout::TABLE_SIZE.into());
        let array = match room.1 {
            0 => self.graph.word(ArrayOrigin::none().address() as i64),
            _ => self.ir().int_with(IntOp::Add, table, origin.into()),
        };
        self.initialise(table, layout::METATABLE, metatable);
        self.initialise(table, layout::FIELDS, field_start);
        self.initialise(table, layout::ARRAY, array);
        self.initialise_with(table, layout::LENGTH, items.len() as i64 | (room.1 as i64) << 32);
        self.initialise_with(table, layout::HASH, 0);
        for (offset, &field) in (layout::TABLE_SIZE..).step_by(layout::SLOT as usize).zip(fields) {
            self.store_new_field(Scope::New, within(table, offset), field);
        }
        let origin = Slot { tag: within(table, origin), payload: within(table, origin) };
        for (key, &item) in (0..).zip([NIL].iter().chain(items)).filter(|_| room.1 > 0) {
            self.store_value(Scope::New, origin.item(key), item, ANY);
        }
        self.establish(Location::Shape(table, shape));
        self.establish(Location::InlineFields(table, shape));
        self.learn_word(Location::Metatable(table), metatable);
        if flags == 0 {
            self.establish(Location::Unobserved(table));
        }
    }

    /// Writes a word of an object that has just been allocated.
    fn initialise(&mut self, object: Var, offset: i32, word: Var) {
        self.store_in(Scope::New, Width::Word, within(object, offset), word);
    }

    fn initialise_with(&mut self, object: Var, offset: i32, word: i64) {
        let word = self.graph.word(word);
        self.initialise(object, offset, word);
    }
}

/// Any part of a new object.
fn within(object: Var, offset: i32) -> Address {
    at(Regions::all(), object, offset)
}
