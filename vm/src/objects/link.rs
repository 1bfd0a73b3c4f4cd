//! Linking shared bytecode into a runtime.
//!
//! Linked instructions are most of what a function costs, and much of a large program runs only once. So where many functions
//! were first called since the last collection, it discards the instructions of those that are done with. A function that is
//! called again after all is linked again, for good.

use std::cell::{Cell, OnceCell};
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Objects;
use crate::bytecode::{Constant, Instruction, MAX_SHORT_STRING, Opcode, Operand, Prototype, Source};
use crate::heap::Gc;
use crate::object::{
    Builtin, Closure, Handler, IndexFeedback, IndexPath, Linked, LuaStr, Op, Proto, ShapeId, Slot, Value,
};

/// Fewer bytes of instructions than this are not worth discarding.
const MIN_DISCARDED: usize = 32 << 10;

/// A function that has been called more often than this is likely to be called again.
const FEW_CALLS: u16 = 8;

/// Code is cut into stretches of this many instructions. One that can lead on to a later stretch is a checkpoint, so that threaded
/// dispatch never runs more than this many without a look at the native stack.
const CHECKPOINT_SPAN: usize = 128;

/// The values of a prototype's constants, while it is being linked.
type Constants = SmallVec<[Value; 32]>;

/// What linking keeps track of.
#[derive(Default)]
pub(super) struct Linking {
    /// The prototypes that were first called since the last collection.
    newly_linked: Vec<Gc<Proto>>,
    /// The one string that a chunk's functions share for a long literal, and how many linked prototypes keep it alive.
    long_literals: HashMap<*const u8, (Gc<LuaStr>, u32)>,
    /// What each chunk has been charged, and how many prototypes keep it alive.
    sources: HashMap<*const Source, (usize, u32)>,
}

impl Proto {
    fn set_ops(&self, ops: Box<[Op]>) {
        self.code.set(if ops.is_empty() { std::ptr::null() } else { ops.as_ptr() });
        self.linked.get().expect("instructions come with their constants").ops.set(ops);
        self.refresh_plain();
    }

    /// The bytes outside the heap that linking adds.
    fn linked_size(&self) -> usize {
        self.linked.get().map_or(0, |linked| size_of_val(self.ops()) + size_of_val(&*linked.strings))
    }
}

impl Objects {
    /// A closure of a chunk's main function. Its first upvalue is `environment`, and any others are nil.
    pub fn instantiate(&mut self, prototype: Arc<Prototype>, environment: Value) -> Gc<Closure> {
        let proto = self.new_proto(prototype);
        let mut cells = SmallVec::<[_; 1]>::new();
        for index in 0..proto.prototype.upvalues.len() {
            cells.push(self.new_cell(if index == 0 { environment } else { Value::NIL }));
        }
        self.new_closure(proto, |index| cells[index])
    }

    /// Brings a prototype into this runtime. Its instructions are linked when it is first called.
    pub(crate) fn new_proto(&mut self, prototype: Arc<Prototype>) -> Gc<Proto> {
        self.new_proto_after(prototype, None)
    }

    /// [`Objects::new_proto`] for one that may come to supersede `old`.
    pub(crate) fn new_proto_after(&mut self, prototype: Arc<Prototype>, old: Option<Gc<Proto>>) -> Gc<Proto> {
        let place = self.protos.vacant_place();
        let proto = self.allocate_object(Proto {
            header: Default::default(),
            id: old.map_or(place, |old| old.id),
            entry: Cell::new(self.code.tiering.interpreter_entry),
            code: Cell::new(std::ptr::null()),
            frame_bytes: u32::from(prototype.frame_size) * size_of::<Slot>() as u32,
            parameters: prototype.parameters,
            is_plain: Cell::new(false),
            is_compiled: Cell::new(false),
            heat: Cell::new(self.code.tiering.call_heat),
            code_heat: Cell::new(0),
            calls: Cell::new(0),
            closures: Cell::new(0),
            has_closed: Cell::new(false),
            has_had_frame: Cell::new(false),
            sole_closure: Cell::new(None),
            jit_history: OnceCell::new(),
            is_trapped: Cell::new(false),
            has_joined: Cell::new(false),
            is_superseded: Cell::new(false),
            has_routes: Cell::new(false),
            takes_old_closures: Cell::new(false),
            place: Cell::new(place),
            revision: OnceCell::new(),
            parent: Cell::new(None),
            prototype,
            linked: OnceCell::new(),
        });
        self.protos.put(proto);
        self.lists.protos.push(proto);
        self.hold_source(&proto.prototype);
        proto
    }

    /// Charges for a whole chunk while any of its functions lives, since each keeps the source.
    fn hold_source(&mut self, prototype: &Prototype) {
        let source = &prototype.source;
        let (bytes, users) = self.linking.sources.entry(Arc::as_ptr(source)).or_default();
        *users += 1;
        if *users == 1 {
            *bytes = 2 * source.bytes.len() + source.name().len() + prototype.footprint;
            let bytes = *bytes;
            self.charge(bytes);
        }
    }

    /// Links a prototype, if that has not been done.
    #[inline]
    pub fn link(&mut self, proto: Gc<Proto>) {
        if proto.code.get().is_null() {
            self.link_now(proto);
        }
    }

    #[cold]
    fn link_now(&mut self, proto: Gc<Proto>) {
        if let Some(linked) = proto.linked.get() {
            let mut strings = linked.strings.iter();
            let value =
                |constant| value_of(constant, self.routines, |_| *strings.next().expect("each string was kept"));
            return self.link_ops(proto, &proto.prototype.constants.iter().map(value).collect::<Constants>());
        }
        self.linking.newly_linked.push(proto);
        // Brings the next collection forward, so that later instructions can take the memory of these.
        self.heap.budget -= (2 * size_of::<Op>() * proto.prototype.code.len()) as isize;
        let children: Box<[_]> = proto.prototype.children.iter().map(|child| self.new_proto(child.clone())).collect();
        children.iter().for_each(|child| child.parent.set(Some(proto)));
        self.link_with(proto, children);
    }

    /// Links a new prototype, given those of the functions that are nested in it.
    pub(crate) fn link_with(&mut self, proto: Gc<Proto>, children: Box<[Gc<Proto>]>) {
        let mut constants = Constants::new();
        for constant in &proto.prototype.constants {
            constants.push(value_of(constant, self.routines, |bytes| self.literal(bytes)));
        }
        let mut strings = Vec::with_capacity(constants.iter().filter(|it| it.as_string().is_some()).count());
        strings.extend(constants.iter().filter_map(|constant| constant.as_string()));
        self.charge(size_of_val(&*strings));
        proto.linked.get_or_init(|| Linked { ops: Cell::default(), strings: strings.into(), children });
        self.link_ops(proto, &constants);
        self.remember(proto.into());
    }

    fn link_ops(&mut self, proto: Gc<Proto>, constants: &[Value]) {
        let (code, loop_heat) = (proto.prototype.code.iter().enumerate(), self.code.tiering.loop_heat);
        let ops: Box<[Op]> =
            code.map(move |(pc, &instruction)| link_op(instruction, pc, constants, loop_heat)).collect();
        for pc in 1..ops.len() {
            ops[pc - 1].handler.update(|handler| handler.followed_by(ops[pc].handler.get()));
        }
        mark_copies(&proto.prototype, &ops);
        self.charge(size_of_val(&*ops));
        proto.set_ops(ops);
        self.traps.iter_mut().for_each(|traps| traps.set(proto));
    }

    fn literal(&mut self, bytes: &[u8]) -> Gc<LuaStr> {
        if bytes.len() <= MAX_SHORT_STRING {
            return self.string(bytes);
        }
        let known = self.linking.long_literals.get(&bytes.as_ptr()).copied();
        let (string, users) = known.unwrap_or_else(|| (self.string(bytes), 0));
        self.linking.long_literals.insert(bytes.as_ptr(), (string, users + 1));
        string
    }

    /// Near the end of a collection, which has scanned every coroutine that has run since the last: see the module.
    pub(crate) fn discard_idle_ops(&mut self, is_stressed: bool) {
        let mut idle = std::mem::take(&mut self.linking.newly_linked);
        idle.retain(|&proto| {
            let is_in_use =
                proto.has_had_frame.get() || proto.calls.get() > FEW_CALLS || proto.jit_history.get().is_some();
            self.heap.is_marked(proto.address()) && !is_in_use
        });
        let bytes: usize = idle.iter().map(|proto| size_of_val(proto.ops())).sum();
        if bytes >= MIN_DISCARDED || is_stressed {
            self.heap.refund(bytes);
            for proto in idle {
                proto.set_ops(Box::default());
                proto.calls.set(0);
            }
        }
    }

    /// Lets go of the place of a prototype that has died, of what it was charged for, and of its long literals.
    pub(crate) fn unlink(&mut self, proto: Gc<Proto>) {
        self.protos.remove(proto);
        self.traps.iter_mut().for_each(|traps| traps.forget(proto));
        self.heap.refund(proto.linked_size());
        if let Entry::Occupied(mut source) = self.linking.sources.entry(Arc::as_ptr(&proto.prototype.source)) {
            source.get_mut().1 -= 1;
            if source.get().1 == 0 {
                self.heap.refund(source.remove().0);
            }
        }
        for constant in proto.prototype.constants.iter().filter(|_| proto.linked.get().is_some()) {
            if let Constant::String(bytes) = constant
                && bytes.len() > MAX_SHORT_STRING
                && let Some((string, users @ 2..)) = self.linking.long_literals.remove(&bytes.as_ptr())
            {
                self.linking.long_literals.insert(bytes.as_ptr(), (string, users - 1));
            }
        }
    }
}

#[inline(always)]
fn value_of(constant: &Constant, routines: &'static [Builtin], string: impl FnOnce(&[u8]) -> Gc<LuaStr>) -> Value {
    match constant {
        Constant::Nil => Value::NIL,
        &Constant::Boolean(boolean) => boolean.into(),
        &Constant::Integer(integer) => integer.into(),
        &Constant::Float(float) => float.into(),
        Constant::String(bytes) => string(bytes).into(),
        &Constant::Routine(routine) => (&routines[routine as usize]).into(),
    }
}

/// What linking does to the operands of one opcode.
#[derive(Clone, Copy)]
struct Linkage {
    /// What turns each of `a`, `b` and `c` into an offset in bytes if it is a register, and otherwise 1.
    scales: [u16; 3],
    b: Operand,
    x: Operand,
}

static LINKAGES: [Linkage; Opcode::ALL.len()] = {
    const fn scale(operand: Operand) -> u16 {
        let is_register = matches!(operand, Operand::In | Operand::Out | Operand::InOut | Operand::Base);
        if is_register { size_of::<Slot>() as u16 } else { 1 }
    }
    let mut table = [Linkage { scales: [1; 3], b: Operand::Unused, x: Operand::Unused }; Opcode::ALL.len()];
    let mut index = 0;
    while index < table.len() {
        let [a, b, c, x] = Opcode::ALL[index].operands();
        assert!(scale(x) == 1 && !matches!(b, Operand::Target));
        assert!(!matches!(a, Operand::Constant | Operand::Target) && !matches!(c, Operand::Constant | Operand::Target));
        table[index] = Linkage { scales: [scale(a), scale(b), scale(c)], b, x };
        index += 1;
    }
    table
};

#[inline(always)]
/// See [`IndexPath::COPY`].
fn mark_copies(prototype: &Prototype, ops: &[Op]) {
    for (start, step) in prototype.code.iter().enumerate().filter(|(_, step)| step.opcode == Opcode::ForIn) {
        let (source, key) = (step.a + 1, step.a + 1 + IndexFeedback::SOURCE_DISTANCE);
        let is_copy = |&pc: &usize| {
            let store = prototype.code[pc];
            store.opcode == Opcode::SetIndex && store.c == key && prototype.live_in(pc).contains(source)
        };
        (start..step.x as usize).filter(is_copy).for_each(|pc| ops[pc].index().take(IndexPath::COPY));
    }
}

fn link_op(instruction: Instruction, pc: usize, constants: &[Value], loop_heat: u16) -> Op {
    let Instruction { opcode, a, mut b, c, mut x } = instruction;
    let linkage = &LINKAGES[opcode as usize];
    let mut constant = Value::NIL;
    // The furthest instruction that can follow it.
    let mut reach = pc + 1;
    if linkage.x == Operand::Constant {
        (constant, x) = (constants[x as usize], ShapeId::NEVER.0);
    } else if linkage.x == Operand::Target {
        reach = reach.max(x as usize);
        x = x.wrapping_sub(pc as u32).wrapping_mul(size_of::<Op>() as u32);
    }
    if linkage.b == Operand::Constant {
        (constant, b) = (constants[usize::from(b)], ShapeId::NEVER.0 as u16);
    }
    let aux = match opcode {
        Opcode::JumpBack | Opcode::ForLoop => loop_heat,
        Opcode::NewTable => u16::from_le_bytes([b.min(255) as u8, x.min(255) as u8]),
        _ => constant.tag() as u16,
    };
    let is_checkpoint = cfg!(threaded) && pc / CHECKPOINT_SPAN != reach / CHECKPOINT_SPAN;
    Op {
        handler: Cell::new(if is_checkpoint {
            Handler::checkpoint(opcode)
        } else {
            Handler::of(instruction, constant.tag())
        }),
        paths: Cell::new(0),
        a: a * linkage.scales[0],
        b: b * linkage.scales[1],
        c: Cell::new(c * linkage.scales[2]),
        seen: Cell::default(),
        aux: Cell::new(aux),
        x: Cell::new(x),
        k: Cell::new(constant.bits()),
        targets: Default::default(),
    }
}
