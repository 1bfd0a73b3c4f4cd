//! What the interpreter has seen an instruction do, as one view for each kind of instruction.
//!
//! Feedback is only ever a hint. The identifiers in it may have been reused since, so compiled code checks what it assumes.

use std::cell::Cell;

use bitflags::bitflags;

use super::{Builtin, Intrinsic, Kind, MAX_PIECE, Op, Returned, Seen, ShapeId, Slot, Table, Tag, Targets, Value};
use crate::bytecode::{Opcode, Operand};

bitflags! {
    /// The ways that an access to a named field or a global has gone.
    #[derive(Clone, Copy)]
    pub struct FieldPath: u8 {
        /// The object was a string, or neither that nor a table.
        const STRING = 1;
        const NO_TABLE = 2;
        /// A metamethod took part, or the access failed.
        const METAMETHOD = 4;
        /// It found nil in a slot, missed in a dictionary, or stored nil where there was none.
        const NIL = 8;
        /// A store found a value to replace.
        const REPLACED = 16;
        /// A store went to a table that is observed, under a key that is.
        const OBSERVED = 32;
        /// The table had its fields in its own cell, or in a buffer.
        const INLINE = 64;
        const BUFFERED = 128;
    }

    /// The ways that an access with a computed key has gone.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct IndexPath: u16 {
        const ARRAY = 1;
        /// A store appended to the array part, or a load was past its end in a table with no hash part.
        const PAST_END = 2;
        /// It went to the fields or the hash part.
        const HASH = 4;
        /// A metamethod took part, or the access failed.
        const METAMETHOD = 8;
        /// It found nil in a table that has a metatable.
        const METATABLE = 16;
        /// A store found a value to replace.
        const REPLACED = 32;
        const NO_TABLE = 64;
        /// A store outside the array part found no value to replace, and did not append.
        const INSERTED = 128;
        /// A store went to the key 0.
        const ZERO = 256;
        /// The key was a short string, and the table had a shape, or was a dictionary.
        const SHAPED = 512;
        const DICTIONARY = 1024;
        /// Set by linking: a store's key is the first variable of a generic loop. If that loop's state is a table with no hash
        /// part, the key counts as spelled out, so that the copy of a record has a shape too.
        const COPY = 2048;
        /// A store found the place of a key that had been removed.
        const REVIVED = 4096;
    }

    /// The ways that an operator or a comparison has gone.
    #[derive(Clone, Copy)]
    pub struct OperatorPath: u8 {
        /// A metamethod took part, or the operation failed.
        const METAMETHOD = 1;
        /// `#` met a metatable that has no `__len`.
        const METATABLE = 2;
        /// A division or a remainder had an integer dividend that was negative, or that took more than 32 bits.
        const NEGATIVE = 4;
        const WIDE = 8;
        /// `..` had a string that is too long for a piece of a virtual one.
        const LONG = 16;
    }

    /// What a call, or a generic loop, has reached besides closures.
    #[derive(Clone, Copy)]
    pub struct CallPath: u8 {
        const BUILTIN = 1;
        /// Neither a closure nor a builtin.
        const OTHER = 2;
        /// Of those, a native function that holds a coroutine, as one from `coroutine.wrap` does.
        const WRAPPED = 4;
        /// A protected call was given no closure.
        const PROTECTS_OTHER = 8;
    }

    /// The ways that a generic loop has gone. It has a [`CallPath`] too.
    #[derive(Clone, Copy)]
    pub struct LoopPath: u8 {
        /// `next` ran in place: it found an item of the array part, or it found another key or none.
        const ARRAY = 16;
        const PAST_ARRAY = 32;
        /// The iterator was called.
        const CALLED = 64;
        /// `next` was given no table, or a key to start from.
        const NO_CURSOR = 128;
    }
}

const _: () = assert!(CallPath::all().bits() & LoopPath::all().bits() == 0);

/// The last table or userdata whose metamethod an instruction has called.
#[derive(Clone, Copy)]
pub struct Receiver {
    /// The number of its shape.
    pub shape: u32,
    /// Whether the earlier ones had that too.
    pub is_only_shape: bool,
    /// Whether all of them had their fields in their own cells.
    pub is_inline: bool,
    /// Whether all of them were userdata.
    pub is_userdata: bool,
}

impl Receiver {
    fn decode(word: u32) -> Option<Self> {
        let [is_only_shape, is_inline, is_userdata] = [1, 2, 4].map(|bit| word & bit != 0);
        Some(Self { shape: (word >> 3).checked_sub(1)?, is_only_shape, is_inline, is_userdata })
    }

    fn encode(self) -> u32 {
        let flags = u32::from(self.is_userdata) << 2 | u32::from(self.is_inline) << 1 | u32::from(self.is_only_shape);
        (self.shape + 1) << 3 | flags
    }
}

macro_rules! views {
    ($($(#[$doc:meta])* $name:ident: $view:ident, $path:ident in $field:ident, $($opcode:ident)|*;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $view<'a>(&'a Op);

        impl Op {
            $(#[$doc])*
            #[inline(always)]
            pub fn $name(&self) -> $view<'_> {
                debug_assert!(matches!(self.opcode(), $(Opcode::$opcode)|*), "{:?} has other feedback", self.opcode());
                $view(self)
            }
        }

        impl $view<'_> {
            /// Whether it has gone any of these ways.
            #[inline(always)]
            pub fn took(self, paths: $path) -> bool {
                self.0.$field.get() & paths.bits() != 0
            }

            #[inline(always)]
            pub(crate) fn take(self, paths: $path) {
                self.0.$field.set(self.0.$field.get() | paths.bits());
            }
        }
    )*};
}

views! {
    /// The feedback of an access to a named field or a global.
    field: FieldFeedback, FieldPath in paths, GetField | SetField | InitField | Method | GetGlobal | SetGlobal;
    /// The feedback of an access with a computed key.
    index: IndexFeedback, IndexPath in aux, GetItem | SetItem | GetIndex | SetIndex;
    /// The feedback of an operator, a comparison, or the start of a numeric loop.
    operator: OperatorFeedback, OperatorPath in paths,
        Add | Sub | Mul | Mod | Pow | Div | FloorDiv | BitAnd | BitOr | BitXor | Shl | Shr | Neg | BitNot | Len | Concat
        | AddK | SubK | MulK | ModK | PowK | DivK | FloorDivK | BitAndK | BitOrK | BitXorK | ShlK | ShrK
        | Eq | EqK | Lt | Le | LtK | LeK | GtK | GeK | ForPrep;
    /// The feedback of a call, or of a generic loop about its iterator.
    call: CallFeedback, CallPath in paths, Call | TailCall | ForInPrep | ForIn;
    /// The feedback of the start, or the step, of a generic loop.
    generic_loop: LoopFeedback, LoopPath in paths, ForInPrep | ForIn;
}

impl Op {
    /// The tags of what a load has given, or of the first result of a call or of `...`.
    pub fn result_tags(&self) -> Seen {
        self.seen.get()
    }

    #[inline(always)]
    pub(crate) fn record_result(&self, result: Value) {
        self.seen.set(self.seen.get().with(result.tag()));
    }

    /// How many results a call, or `...`, has given, if that was always the same.
    pub fn usual_result_count(&self) -> Option<usize> {
        self.result_counts().next().filter(|&count| count < 31 && self.result_counts().count() == 1)
    }

    /// The numbers of results that a call, or `...`, has given, from the greatest down. The greatest stands for 31 or more.
    pub fn result_counts(&self) -> impl Iterator<Item = usize> + use<> {
        let counts = self.x.get();
        (0..32).rev().filter(move |count| counts >> count & 1 != 0)
    }

    #[inline(always)]
    pub(crate) fn record_results(&self, first: Returned, count: u32) {
        self.record_result(first.0);
        self.x.set(self.x.get() | 1 << count.min(31));
    }

    /// The table whose metamethod an operator or a call has called. For an access with a computed key, that or the table
    /// with a shape in which it has looked for a name.
    pub fn receiver(&self) -> Option<Receiver> {
        Receiver::decode(if self.has_spare_k() { self.k.get() as u32 } else { self.spare_x()?.get() })
    }

    /// Notes the first of `operands` that is a table or a userdata.
    #[inline(always)]
    pub(crate) fn record_receiver(&self, operands: &[Value]) {
        if let Some(&object) = operands.iter().find(|operand| matches!(operand.tag(), Tag::Table | Tag::Userdata)) {
            self.record_receiving_object(object);
        }
    }

    fn record_receiving_object(&self, object: Value) {
        let (ShapeId(shape), is_inline) = match object.kind() {
            Kind::Table(table) => (table.shape(), !table.owns_fields()),
            Kind::Userdata(userdata) => (userdata.shape.get(), true),
            _ => return,
        };
        let first = Receiver { shape, is_only_shape: true, is_inline, is_userdata: object.tag() == Tag::Userdata };
        let last = self.receiver().unwrap_or(first);
        let word = Receiver {
            shape,
            is_only_shape: last.is_only_shape && last.shape == shape,
            is_inline: last.is_inline && is_inline,
            is_userdata: last.is_userdata && first.is_userdata,
        };
        let word = word.encode();
        if self.has_spare_k() {
            self.k.set(word.into())
        } else {
            self.spare_x().inspect(|x| x.set(word));
        }
    }

    fn has_spare_k(&self) -> bool {
        match self.opcode() {
            Opcode::Call | Opcode::TailCall | Opcode::ForIn | Opcode::ForInPrep => !self.call().took(CallPath::BUILTIN),
            opcode => !opcode.operands().contains(&Operand::Constant),
        }
    }

    fn spare_x(&self) -> Option<&Cell<u32>> {
        self.opcode().operator().map(|_| &self.x)
    }

    /// Whether it has the feedback of [`Op::index`].
    pub fn has_computed_key(&self) -> bool {
        matches!(self.opcode(), Opcode::GetItem | Opcode::SetItem | Opcode::GetIndex | Opcode::SetIndex)
    }

    /// Whether it has met a table that has a metatable, but not the metamethod that it looks for.
    pub fn has_met_metatable(&self) -> bool {
        match self.opcode() {
            _ if self.has_computed_key() => self.index().took(IndexPath::METATABLE),
            Opcode::Len => self.operator().took(OperatorPath::METATABLE),
            _ => false,
        }
    }
}

impl<'a> FieldFeedback<'a> {
    pub fn has_run(self) -> bool {
        !self.shapes().is_empty() || self.took(FieldPath::all())
    }

    pub fn has_met_tables(self) -> bool {
        self.took(FieldPath::INLINE | FieldPath::BUFFERED)
    }

    /// The shapes of the tables and the userdata that it has met.
    pub fn shapes(self) -> &'a Targets {
        &self.0.targets
    }

    #[inline(always)]
    pub(crate) fn record_layout(self, table: &Table) {
        self.0.targets.record(table.shape().0);
        self.record_placement(table);
    }

    #[inline(always)]
    pub(crate) fn record_placement(self, table: &Table) {
        self.take(if table.owns_fields() { FieldPath::BUFFERED } else { FieldPath::INLINE });
    }

    /// Whether a load has found its key among a table's own fields.
    pub fn has_found_own_field(self) -> bool {
        self.0.opcode() == Opcode::GetField && self.0.x.get() != ShapeId::NEVER.0
    }
}

impl IndexFeedback<'_> {
    /// How many registers below the key of a [`IndexPath::COPY`] the loop's state is.
    pub const SOURCE_DISTANCE: u16 = 3;

    pub fn has_run(self) -> bool {
        self.took(!IndexPath::COPY)
    }

    pub fn key_tags(self) -> Seen {
        self.0.targets.tags()
    }

    #[inline(always)]
    pub(crate) fn record_key(self, key: Value) {
        self.0.targets.record_tag(key.tag());
    }
}

impl OperatorFeedback<'_> {
    pub fn has_run(self) -> bool {
        !self.left_tags().is_empty()
    }

    /// The tags of the left operand, of every operand of `..`, or of a numeric loop's start and step.
    pub fn left_tags(self) -> Seen {
        self.0.seen.get()
    }

    /// The tags of the right operand, or of a numeric loop's limit.
    pub fn right_tags(self) -> Seen {
        self.0.targets.tags()
    }

    #[inline(always)]
    pub(crate) fn record_left(self, left: Value) {
        self.0.record_result(left);
    }

    #[inline(always)]
    pub(crate) fn record_pieces(self, pieces: &[Slot]) {
        for piece in pieces.iter().map(Slot::get) {
            self.record_left(piece);
            if piece.as_string().is_some_and(|string| string.bytes().len() > MAX_PIECE) {
                self.take(OperatorPath::LONG);
            }
        }
        self.0.record_receiver(&[pieces[0].get()]);
    }

    #[inline(always)]
    pub(crate) fn record_operands(self, left: Value, right: Value) {
        self.record_left(left);
        self.0.targets.record_tag(right.tag());
    }

    #[inline]
    pub(crate) fn record_metamethod(self, left: Value, right: Value) {
        self.take(OperatorPath::METAMETHOD);
        self.0.record_receiver(&[left, right]);
    }
}

impl<'a> CallFeedback<'a> {
    /// Whether all that it has called were native functions with state, and none held a coroutine.
    pub fn has_met_only_natives(self) -> bool {
        let has_others = self.took(CallPath::BUILTIN | CallPath::WRAPPED) || self.0.receiver().is_some();
        self.took(CallPath::OTHER) && !has_others && self.prototypes().is_empty()
    }

    /// How often a call has run, up to the most that fits.
    pub fn count(self) -> u16 {
        debug_assert!(matches!(self.0.opcode(), Opcode::Call | Opcode::TailCall));
        self.0.aux.get()
    }

    /// The prototypes of the closures that it has reached. For a protected call, they are those that it has protected.
    pub fn prototypes(self) -> &'a Targets {
        &self.0.targets
    }

    /// Gives back `code`, the first instruction of its callee. If that is the same as last time, the processor takes it from here,
    /// and so can start on the callee before the loads that lead to it have ended. It is not used with the JIT on.
    #[inline(always)]
    pub(crate) fn predict_code(self, code: *const Op) -> *const Op {
        if self.0.k.get() == code.expose_provenance() as u64 {
            // SAFETY: it is a field. The read is volatile, or the compiler would use `code` instead.
            return std::ptr::with_exposed_provenance(unsafe { self.0.k.as_ptr().read_volatile() } as usize);
        }
        if !self.took(CallPath::BUILTIN) {
            self.0.k.set(code.addr() as u64);
        }
        code
    }

    /// The builtin that it has reached, if that was always the same one.
    pub fn builtin(self) -> Option<&'static Builtin> {
        // SAFETY: with this path taken, `k` is 0 or the payload of a builtin.
        self.took(CallPath::BUILTIN).then(|| unsafe { (self.0.k.get() as usize as *const Builtin).as_ref() })?
    }

    #[inline]
    pub(crate) fn record_callee(self, function: Value) {
        match function.kind() {
            Kind::Closure(closure) => self.0.targets.record(closure.proto.get().id),
            Kind::Builtin(_) => {
                let is_only = !self.took(CallPath::BUILTIN) || self.0.k.get() == function.bits();
                self.0.k.set(if is_only { function.bits() } else { 0 });
                self.take(CallPath::BUILTIN);
            }
            Kind::Native(native) if native.values().first().is_some_and(|slot| slot.get().tag() == Tag::Thread) => {
                self.take(CallPath::OTHER.union(CallPath::WRAPPED));
            }
            _ => {
                self.take(CallPath::OTHER);
                self.0.record_receiver(&[function]);
            }
        }
    }

    #[inline]
    pub(crate) fn record(self, function: Value, arguments: &[Slot]) {
        self.0.aux.set(self.0.aux.get().saturating_add(1));
        self.record_callee(function);
        if let Some(Intrinsic::Pcall | Intrinsic::Xpcall) = function.as_builtin().and_then(|builtin| builtin.intrinsic)
        {
            match arguments.first().and_then(|slot| slot.get().as_closure()) {
                Some(closure) => self.0.targets.record(closure.proto.get().id),
                None => self.take(CallPath::PROTECTS_OTHER),
            }
        }
    }
}

impl LoopFeedback<'_> {
    pub fn has_run(self) -> bool {
        self.0.paths.get() != 0 || !self.0.targets.is_empty()
    }

    /// The tags of the closing values that the start has met.
    pub fn closing_tags(self) -> Seen {
        self.0.seen.get()
    }

    #[inline(always)]
    pub(crate) fn record_closing(self, closing: Value) {
        self.0.record_result(closing);
    }

    /// The tags of the first value that the step has given.
    pub fn key_tags(self) -> Seen {
        self.0.seen.get()
    }

    /// The tags of the second.
    pub fn value_tags(self) -> Seen {
        Seen(self.0.aux.get())
    }

    #[inline(always)]
    pub(crate) fn record_values(self, key: Value, value: Value) {
        self.0.record_result(key);
        self.0.aux.set(self.value_tags().with(value.tag()).0);
    }
}
