//! What each instruction is built by, and what holds for all of them: how far their feedback is trusted.

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::{Seen, ShapeId, Tag};

use super::Builder;
use super::results::Values;
use super::state::{NIL, constant};
use super::types::{FALSY, TRUTHY};
use crate::ir::Reason;

impl Builder<'_> {
    /// How often code has been given up for a guard of the current instruction.
    pub(super) fn failures(&self) -> u8 {
        crate::history::failures(self.unit().proto, self.unit().pc).guards
    }

    /// Whether the current instruction has failed so often that it must not stop again.
    pub(super) fn is_generic(&self) -> bool {
        self.failures() >= 3
    }

    /// Whether the current instruction is to be built with no assumptions. If it `has_run` never, it may be an exit instead.
    pub(super) fn lacks_feedback(&mut self, has_run: bool) -> bool {
        let failures = crate::history::failures(self.unit().proto, self.unit().pc);
        if !has_run && !self.request.is_complete && failures.unreached < 2 {
            self.exit(Reason::Unreached);
        }
        !has_run || failures.guards >= 3
    }

    /// The tags that the current load is guarded to give, if there is one.
    pub(super) fn expected(&self) -> Seen {
        if self.failures() < 2 { self.op().seen.get() } else { Seen::default() }
    }

    /// Has the vm perform the current instruction, and ends it.
    pub(super) fn finish_generically(&mut self, operands: &[Place]) {
        if !self.state.is_dead {
            let result = self.perform(Values::of(operands));
            self.finish(result);
        }
    }

    /// [`Builder::finish_generically`] for an instruction with no result.
    pub(super) fn store_generically(&mut self, operands: &[Place]) {
        if !self.state.is_dead {
            self.perform(Values::of(operands));
            self.next();
        }
    }

    pub(super) fn build_instruction(&mut self) {
        use Opcode::*;
        let instruction = self.instruction();
        let (a, b, c, x) = (instruction.a, instruction.b, instruction.c, instruction.x);
        match instruction.opcode {
            Move => self.finish(self.get(b)),
            LoadNil => {
                (a..a + b).for_each(|register| self.set(register, NIL));
                self.next();
            }
            LoadConst => self.finish(Place::Constant(self.op().constant())),

            NewCell => {
                let cell = self.new_object(Tag::Cell, (0, 0), VirtualObject::Cell(self.get(a)));
                self.finish(cell);
            }
            GetCell | GetUpvalue => {
                let cell = if instruction.opcode == GetCell { self.get(b) } else { self.upvalue(b) };
                let value = self.read_cell(cell, self.expected());
                self.finish(value);
            }
            SetCell => self.write_cell(self.get(a), self.get(b)),
            SetUpvalue => {
                let cell = self.upvalue(b);
                self.write_cell(cell, self.get(a));
            }
            Closure => self.build_closure(x),

            GetGlobal | SetGlobal => {
                let cell = self.upvalue(b);
                let object = self.read_cell(cell, Seen::default());
                if instruction.opcode == GetGlobal {
                    self.get_field(object)
                } else {
                    self.set_field(object, self.get(a))
                }
            }
            GetField | Method => self.get_field(self.get(b)),
            SetField | InitField => self.set_field(self.get(b), self.get(a)),
            GetItem => self.get_item(self.get(b), constant(i64::from(x))),
            GetIndex => self.get_item(self.get(b), self.get(c)),
            SetItem => self.set_item(self.get(b), constant(i64::from(x)), self.get(a)),
            SetIndex => self.set_item(self.get(b), self.get(c), self.get(a)),
            NewTable => {
                let room = self.context.objects.learned_sizes(self.op());
                let table = VirtualObject::Table {
                    shape: ShapeId::EMPTY,
                    metatable: NIL,
                    fields: Vec::new(),
                    items: Vec::new(),
                };
                let table = self.new_object(Tag::Table, room, table);
                self.finish(table);
            }
            InitList => self.init_list(),

            Add | Sub | Mul | Mod | Pow | Div | FloorDiv | BitAnd | BitOr | BitXor | Shl | Shr => {
                self.arithmetic(self.get(b), self.get(c));
            }
            AddK | SubK | MulK | ModK | PowK | DivK | FloorDivK | BitAndK | BitOrK | BitXorK | ShlK | ShrK => {
                self.arithmetic(self.get(b), Place::Constant(self.op().constant()));
            }
            Neg | BitNot => self.arithmetic(self.get(b), self.get(b)),
            Not => {
                let is_false = self.has_tags(self.get(b), FALSY);
                self.finish(is_false);
            }
            Len => self.length(self.get(b)),
            Concat => self.concat((b..b + c).map(|register| self.get(register)).collect()),

            Jump | JumpBack => self.goto(x as usize),
            Test => self.jump_on_tags(self.get(a), TRUTHY),
            Eq => self.equals(self.get(a), self.get(b)),
            EqK => self.equals(self.get(a), Place::Constant(self.op().constant())),
            Lt | Le => self.order(self.get(a), self.get(b), instruction.opcode == Lt),
            LtK | LeK => self.order(self.get(a), Place::Constant(self.op().constant()), instruction.opcode == LtK),
            GtK | GeK => self.order(Place::Constant(self.op().constant()), self.get(a), instruction.opcode == GtK),

            ForPrep => self.start_numeric_loop(),
            ForLoop => self.step_numeric_loop(),
            ForInPrep => self.start_generic_loop(),
            ForIn => self.step_generic_loop(),

            Call | TailCall => self.build_call(),
            Return => self.build_return(),
            Vararg => self.build_vararg(),
            MarkClose => {
                self.mark_closing(a);
            }
            Close => self.build_close(),
        }
    }
}
