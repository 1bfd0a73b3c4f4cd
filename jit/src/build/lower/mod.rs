//! What Lua's instructions and library functions become: a function for each, which drives the [`Builder`].
//!
//! A guard deoptimises to the start of its instruction, so an instruction guards before it stores. An instruction with several
//! outcomes ends each by itself, and they meet again at the next one.

mod arithmetic;
mod calls;
mod compare;
mod concat;
mod division;
mod field_stores;
mod fields;
mod generic;
mod generic_for;
mod index_loads;
mod index_stores;
mod inline;
mod intrinsics;
mod items;
mod keys;
mod length;
mod metamethods;
mod numeric_for;
mod plain_fields;
mod protect;
mod results;
mod shapes;
mod substring;
mod traversal;
mod userdata;
mod vararg_table;
mod variables;

use perilune_vm::bytecode::Opcode;
use perilune_vm::compiled::{Place, VirtualObject};
use perilune_vm::object::{Seen, ShapeId, Tag};

use crate::build::Builder;
use crate::build::state::{NIL, constant};
use crate::build::types::{FALSY, TRUTHY};

pub(super) fn instruction(builder: &mut Builder) {
    use Opcode::*;
    let instruction = builder.instruction();
    let (a, b, c, x) = (instruction.a, instruction.b, instruction.c, instruction.x);
    match instruction.opcode {
        Move => builder.finish(builder.get(b)),
        LoadNil => {
            (a..a + b).for_each(|register| builder.set(register, NIL));
            builder.next();
        }
        LoadConst => builder.finish(Place::Constant(builder.op().constant())),

        NewCell => {
            let cell = builder.new_object(Tag::Cell, (0, 0), VirtualObject::Cell(builder.get(a)));
            builder.finish(cell);
        }
        GetCell | GetUpvalue => {
            let cell = if instruction.opcode == GetCell { builder.get(b) } else { variables::upvalue(builder, b) };
            let value = variables::read_cell(builder, cell, builder.expected());
            builder.finish(value);
        }
        SetCell => variables::write_cell(builder, builder.get(a), builder.get(b)),
        SetUpvalue => {
            let cell = variables::upvalue(builder, b);
            variables::write_cell(builder, cell, builder.get(a));
        }
        Closure => variables::new_closure(builder, x),

        GetGlobal | SetGlobal => {
            let cell = variables::upvalue(builder, b);
            let object = variables::read_cell(builder, cell, Seen::default());
            if instruction.opcode == GetGlobal {
                fields::get(builder, object)
            } else {
                field_stores::set(builder, object, builder.get(a))
            }
        }
        GetField | Method => fields::get(builder, builder.get(b)),
        SetField | InitField => field_stores::set(builder, builder.get(b), builder.get(a)),
        GetItem => index_loads::get(builder, builder.get(b), constant(i64::from(x))),
        GetIndex => index_loads::get(builder, builder.get(b), builder.get(c)),
        SetItem => index_stores::set(builder, builder.get(b), constant(i64::from(x)), builder.get(a)),
        SetIndex => index_stores::set(builder, builder.get(b), builder.get(c), builder.get(a)),
        NewTable => {
            let room = builder.heap.learned_sizes(builder.op());
            let table =
                VirtualObject::Table { shape: ShapeId::EMPTY, metatable: NIL, fields: Vec::new(), items: Vec::new() };
            let table = builder.new_object(Tag::Table, room, table);
            builder.finish(table);
        }
        InitList => items::init_list(builder),

        Add | Sub | Mul | Mod | Pow | Div | FloorDiv | BitAnd | BitOr | BitXor | Shl | Shr => {
            arithmetic::operate(builder, builder.get(b), builder.get(c));
        }
        AddK | SubK | MulK | ModK | PowK | DivK | FloorDivK | BitAndK | BitOrK | BitXorK | ShlK | ShrK => {
            arithmetic::operate(builder, builder.get(b), Place::Constant(builder.op().constant()));
        }
        Neg | BitNot => arithmetic::operate(builder, builder.get(b), builder.get(b)),
        Not => {
            let is_false = builder.has_tags(builder.get(b), FALSY);
            builder.finish(is_false);
        }
        Len => length::measure(builder, builder.get(b)),
        Concat => concat::instruction(builder, &results::operands(builder, b, c).fixed),

        Jump | JumpBack => builder.goto(x as usize),
        Test => compare::jump_on_tags(builder, builder.get(a), TRUTHY),
        Eq => compare::equals(builder, builder.get(a), builder.get(b)),
        EqK => compare::equals(builder, builder.get(a), Place::Constant(builder.op().constant())),
        Lt | Le => compare::order(builder, builder.get(a), builder.get(b), instruction.opcode == Lt),
        LtK | LeK => {
            compare::order(builder, builder.get(a), Place::Constant(builder.op().constant()), instruction.opcode == LtK)
        }
        GtK | GeK => {
            compare::order(builder, Place::Constant(builder.op().constant()), builder.get(a), instruction.opcode == GtK)
        }

        ForPrep => numeric_for::start(builder),
        ForLoop => numeric_for::step(builder),
        ForInPrep => generic_for::start(builder),
        ForIn => generic_for::step(builder),

        Call | TailCall => calls::call_instruction(builder),
        Return => results::return_instruction(builder),
        Vararg => results::vararg_instruction(builder),
        GetVararg => vararg_table::get(builder, builder.get(b)),
        MarkClose => {
            variables::mark_closing(builder, a);
        }
        Close => variables::close(builder),
    }
}
