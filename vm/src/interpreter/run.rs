//! The interpreter's loop: the fast path of each instruction.

use super::access::is_long_string;
use super::calls::Transfer;
use crate::Context;
use crate::bytecode::{Capture, OPEN, Opcode};
use crate::heap::{Gc, Header};
use crate::number::{self, ArithOp, Number};
use crate::object::{
    Closure, IndexPath, Intrinsic, LoopPath, LuaCell, Marks, Op, OperatorPath, Pending, Proto, Returned, ShapeId, Slot,
    Table, Tag, Value,
};
use crate::objects::Cursor;
use crate::signal::Signal;
use crate::stack::{Frame, Point};

const SLOT: u16 = size_of::<Slot>() as u16;

#[inline(always)]
fn upvalue(frame: Frame, index: u16) -> Gc<LuaCell> {
    debug_assert_eq!(frame.function().tag(), Tag::Closure);
    // SAFETY: the function of an interpreted frame is a closure, which has every upvalue that its code names.
    unsafe {
        Gc::<Closure>::from_address(frame.header().function.get() as usize)
            .cells()
            .get_unchecked(usize::from(index))
            .get()
    }
}

#[inline(always)]
fn cell_in(slot: &Slot) -> Gc<LuaCell> {
    debug_assert_eq!(slot.get().tag(), Tag::Cell);
    // SAFETY: the register of a captured local holds a cell.
    unsafe { Gc::from_address(slot.get().bits() as usize) }
}

/// The slot that an instruction's cache names, if the table has the cached shape.
#[inline(always)]
fn cached_slot<'a>(table: &'a Table, op: &Op) -> Option<&'a Slot> {
    debug_assert!(table.layout.get() != op.x.get() || op.aux.get() <= u16::from(table.header.aux.get()) * SLOT);
    // SAFETY: the cache has the offset of one of that shape's fields, or of the next, which callers check the room for.
    (table.layout.get() == op.x.get()).then(|| unsafe { &*table.fields.get().byte_add(op.aux.get().into()) })
}

/// The first `count` values of `registers`, or if that is open, all up to the context's top.
#[inline(always)]
fn values_in<'a>(context: &Context, registers: &'a Frame, count: u16) -> &'a [Slot] {
    if count != OPEN {
        return registers.slots(0, count.into());
    }
    debug_assert!(context.stack.is_in_stack(context.stack.top(), 0), "open values end outside the stack");
    registers.slots(0, (context.stack.top() as usize - registers.base() as usize) / size_of::<Slot>())
}

/// The result of an operator on two numbers, unless it fails.
#[cfg_attr(debug_build, inline)]
#[cfg_attr(not(debug_build), inline(always))]
fn on_numbers(operator: ArithOp, left: Value, right: Value) -> Option<Value> {
    number::arith(operator, left.as_number()?, right.as_number()?).ok().map(Value::from)
}

/// Whether a function can start in `frame` with no more than its header written. It counts the call if so.
#[inline(always)]
fn is_quick_call<const PROFILE: bool>(context: &Context, proto: Gc<Proto>, frame: Frame) -> bool {
    let fits = frame.base().wrapping_byte_add(proto.frame_bytes as usize) <= context.stack.limit();
    let is_quick = proto.is_plain.get() && fits && (!PROFILE || proto.heat.get() > 0);
    if PROFILE && is_quick {
        proto.count_call();
    }
    is_quick
}

#[inline(always)]
fn fill_missing(frame: Frame, count: usize, parameters: u16) {
    for index in count..parameters.into() {
        // Keeps the compiler from unrolling a loop that rarely runs.
        std::hint::black_box(frame).slot(index).set(Value::NIL);
    }
}

/// What the checked build asks before each instruction.
fn is_sound(context: &Context, frame: Frame, ip: *const Op) -> bool {
    let proto = frame.proto();
    proto.ops().as_ptr_range().contains(&ip)
        && context.stack.is_in_stack(frame.base(), proto.prototype.frame_size.into())
}

pub(super) fn run<const PROFILE: bool, const HOOKED: bool>(context: &mut Context) -> Result<Returned, Pending> {
    let mut frame = context.stack.frame();
    let mut ip: *const Op = frame.op();
    loop {
        debug_assert!(is_sound(context, frame, ip), "a frame lies outside its stack, or runs outside its code");
        // SAFETY: the frame keeps its code alive, and verified code never runs past its end.
        let op = unsafe { &*ip };

        macro_rules! register {
            (c) => {
                frame.register(op.c.get())
            };
            ($field:ident) => {
                frame.register(op.$field)
            };
            ($field:ident + $more:literal) => {
                frame.registers(op.$field, $more + 1).slot($more)
            };
        }
        // Runs something that may look at the frame, signal, or move the stack.
        macro_rules! slowly {
            ($work:expr) => {{
                frame.set_point(Point::Interpreted(op));
                context.stack.set_frame(frame);
                let result = $work?;
                frame = context.stack.frame();
                result
            }};
        }
        macro_rules! next {
            () => {{
                ip = ip.wrapping_add(1);
                continue;
            }};
        }
        // Goes on by way of the dispatcher if compiled code has been invalidated.
        macro_rules! next_after_store {
            () => {{
                if !HOOKED && context.objects.code.resync.is_needed() {
                    frame.set_point(Point::Interpreted(ip.wrapping_add(1)));
                    context.stack.set_frame(frame);
                    return Err(context.pending.raise(Signal::Resync, Value::NIL));
                }
                next!()
            }};
        }
        macro_rules! poll {
            () => {
                if context.interrupts().wants_poll() {
                    frame.set_point(Point::Interpreted(ip));
                    context.stack.set_frame(frame);
                    context.safepoint()?;
                    frame = context.stack.frame();
                }
            };
        }
        macro_rules! load {
            ($value:expr) => {{
                let value: Value = $value;
                if PROFILE {
                    op.record_result(value);
                }
                register!(a).set(value);
            }};
        }
        macro_rules! took {
            ($feedback:ident, $path:expr) => {
                if PROFILE {
                    op.$feedback().take($path);
                }
            };
        }
        macro_rules! see_operands {
            ($left:expr, $right:expr) => {
                if PROFILE {
                    op.operator().record_operands($left, $right);
                }
            };
        }
        // Carries on wherever a call or a return has led.
        macro_rules! transfer {
            ($work:expr) => {{
                match slowly!($work) {
                    Transfer::Interpret => ip = frame.op(),
                    Transfer::Leave(returned) => return Ok(returned),
                }
                continue;
            }};
        }
        macro_rules! jump_if {
            ($condition:expr) => {{
                if $condition == (op.c.get() != 0) {
                    // Keeps this a branch, which the processor can predict, and not a conditional move.
                    std::hint::black_box(());
                    ip = op.target();
                    continue;
                }
                next!()
            }};
        }
        macro_rules! jump_back {
            () => {{
                ip = op.target();
                poll!();
                if PROFILE {
                    op.aux.set(op.aux.get().wrapping_sub(1));
                    if op.aux.get() == 0 {
                        transfer!(context.enter_hot_loop(op));
                    }
                }
                continue;
            }};
        }
        macro_rules! arithmetic {
            ($operator:ident, $right:expr $(, $is_flipped:expr)?) => {{
                let (left, right): (Value, Value) = (register!(b).get(), $right);
                see_operands!(left, right);
                if let (Some(left), Some(right)) = (left.as_integer(), right.as_integer())
                    && let Ok(result) = number::arith(ArithOp::$operator, Number::Integer(left), Number::Integer(right))
                {
                    if matches!(ArithOp::$operator, ArithOp::Mod | ArithOp::FloorDiv) && left >> 32 != 0 {
                        took!(operator, if left < 0 { OperatorPath::NEGATIVE } else { OperatorPath::WIDE });
                    }
                    register!(a).set(result.into());
                    next!();
                }
                if let (Some(left), Some(right)) = (left.as_float(), right.as_float())
                    && let Ok(result) = number::arith(ArithOp::$operator, Number::Float(left), Number::Float(right))
                {
                    register!(a).set(result.into());
                    next!();
                }
                let result = match on_numbers(ArithOp::$operator, left, right) {
                    Some(result) => result,
                    None => {
                        if PROFILE {
                            op.operator().record_metamethod(left, right);
                        }
                        let (left, right) = if false $(|| $is_flipped)? { (right, left) } else { (left, right) };
                        slowly!(context.arithmetic(ArithOp::$operator, left, right))
                    }
                };
                register!(a).set(result);
            }};
        }
        macro_rules! compare {
            ($left:expr, $operator:tt, $right:expr, $slow:ident) => {{
                let (left, right): (Value, Value) = ($left, $right);
                see_operands!(left, right);
                if let (Some(left), Some(right)) = (left.as_integer(), right.as_integer()) {
                    jump_if!((left $operator right));
                }
                if let (Some(left), Some(right)) = (left.as_float(), right.as_float()) {
                    jump_if!((left $operator right));
                }
                if PROFILE {
                    op.record_receiver(&[left, right]);
                }
                jump_if!(slowly!(context.$slow(left, right)))
            }};
        }
        macro_rules! get_item {
            ($object:expr, $key:expr) => {{
                let (object, key): (Value, Value) = ($object, $key);
                if PROFILE {
                    op.index().record_key(key);
                }
                let item = object.as_table().zip(key.as_integer()).and_then(|(table, key)| table.get_item(key));
                match item {
                    Some(item) if !item.is_nil() => {
                        took!(index, IndexPath::ARRAY);
                        load!(item);
                    }
                    _ => load!(slowly!(context.get_computed(op, object, key))),
                }
            }};
        }
        macro_rules! set_item {
            ($object:expr, $key:expr) => {{
                let (object, key, value): (Value, Value, Value) = ($object, $key, register!(a).get());
                if PROFILE {
                    op.index().record_key(key);
                }
                if let Some(table) = object.as_table()
                    && let Some(item) = key.as_integer().and_then(|key| table.item(key))
                    && (table.metatable.get().is_none() || !item.is_nil())
                {
                    took!(index, IndexPath::ARRAY);
                    item.set(value);
                    context.objects.barrier(object, value);
                    next!();
                }
                slowly!(context.set_computed(op, object, key, value));
                next_after_store!();
            }};
        }

        if HOOKED {
            slowly!(context.trace_instruction());
        }
        match op.opcode {
            Opcode::Move => register!(a).set(register!(b).get()),
            Opcode::LoadNil => fill_missing(frame.registers(op.a, op.b), 0, op.b),
            Opcode::LoadConst => register!(a).set(op.constant_unchecked()),

            Opcode::NewCell => register!(a).set(context.objects.new_cell(register!(a).get()).into()),
            Opcode::GetCell => load!(cell_in(register!(b)).get()),
            Opcode::GetUpvalue => load!(upvalue(frame, op.b).get()),
            Opcode::SetCell => {
                context.objects.set_cell(cell_in(register!(a)), register!(b).get());
                next_after_store!();
            }
            Opcode::SetUpvalue => {
                context.objects.set_cell(upvalue(frame, op.b), register!(a).get());
                next_after_store!();
            }

            Opcode::GetGlobal => {
                let object = upvalue(frame, op.b).get();
                if let Some(table) = object.as_table()
                    && let Some(entry) =
                        table.hash.get().as_deref().and_then(|hash| hash.find_short(op.key_unchecked()))
                    && !entry.value().is_nil()
                {
                    if PROFILE {
                        op.field().record_layout(&table);
                    }
                    load!(entry.value().get());
                    next!();
                }
                load!(slowly!(context.get_field(op, object)));
            }
            Opcode::SetGlobal => {
                slowly!(context.set_field(op, upvalue(frame, op.b).get(), register!(a).get()));
                next_after_store!();
            }
            Opcode::GetField => {
                let object = register!(b).get();
                match object.as_table().as_deref().and_then(|table| cached_slot(table, op)) {
                    Some(slot) if !slot.is_nil() => load!(slot.get()),
                    _ => load!(slowly!(context.get_field(op, object))),
                }
            }
            Opcode::Method => {
                let object = register!(b).get();
                match context.find_method::<PROFILE>(op, object) {
                    Some(method) => load!(method),
                    None => {
                        let method = slowly!(context.get_field(op, object));
                        register!(a + 2).set(register!(b).get());
                        load!(method);
                        next!();
                    }
                }
                register!(a + 2).set(object);
            }
            Opcode::SetField | Opcode::InitField => {
                let (object, value) = (register!(b).get(), register!(a).get());
                if let Some(table) = object.as_table()
                    && let Some(slot) = cached_slot(&table, op)
                    && !(table.header.has(Header::OBSERVED) && op.key_unchecked().header.has(Header::OBSERVED))
                {
                    let next = op.next_shape();
                    if next == ShapeId::EMPTY {
                        if !slot.is_nil() {
                            slot.set_field(value, Marks::OVERWRITTEN);
                            context.objects.barrier(object, value);
                            next!();
                        }
                    } else if op.aux.get() < u16::from(table.header.aux.get()) * SLOT
                        && context.objects.may_add_field(op, table, value)
                    {
                        slot.set_field(value, Marks::empty());
                        context.objects.reshape(table, next);
                        next!();
                    }
                }
                slowly!(context.set_field(op, object, value));
                next_after_store!();
            }
            Opcode::GetItem => get_item!(register!(b).get(), i64::from(op.x.get()).into()),
            Opcode::GetIndex => get_item!(register!(b).get(), register!(c).get()),
            Opcode::SetItem => set_item!(register!(b).get(), i64::from(op.x.get()).into()),
            Opcode::SetIndex => set_item!(register!(b).get(), register!(c).get()),

            Opcode::NewTable => register!(a).set(context.objects.new_table_at(op, frame).into()),
            Opcode::InitList => {
                let registers = frame.registers(op.b, op.c.get());
                let items = values_in(context, &registers, op.c.get());
                slowly!(context.init_list(register!(a).get(), op.x.get() as usize, items));
            }

            Opcode::Add => arithmetic!(Add, register!(c).get()),
            Opcode::Sub => arithmetic!(Sub, register!(c).get()),
            Opcode::Mul => arithmetic!(Mul, register!(c).get()),
            Opcode::Mod => arithmetic!(Mod, register!(c).get()),
            Opcode::Pow => arithmetic!(Pow, register!(c).get()),
            Opcode::Div => arithmetic!(Div, register!(c).get()),
            Opcode::FloorDiv => arithmetic!(FloorDiv, register!(c).get()),
            Opcode::BitAnd => arithmetic!(BitAnd, register!(c).get()),
            Opcode::BitOr => arithmetic!(BitOr, register!(c).get()),
            Opcode::BitXor => arithmetic!(BitXor, register!(c).get()),
            Opcode::Shl => arithmetic!(Shl, register!(c).get()),
            Opcode::Shr => arithmetic!(Shr, register!(c).get()),
            Opcode::AddK => arithmetic!(Add, op.constant_unchecked(), op.c.get() != 0),
            Opcode::SubK => arithmetic!(Sub, op.constant_unchecked()),
            Opcode::MulK => arithmetic!(Mul, op.constant_unchecked(), op.c.get() != 0),
            Opcode::ModK => arithmetic!(Mod, op.constant_unchecked()),
            Opcode::PowK => arithmetic!(Pow, op.constant_unchecked()),
            Opcode::DivK => arithmetic!(Div, op.constant_unchecked()),
            Opcode::FloorDivK => arithmetic!(FloorDiv, op.constant_unchecked()),
            Opcode::BitAndK => arithmetic!(BitAnd, (op.k.get() as i64).into()),
            Opcode::BitOrK => arithmetic!(BitOr, (op.k.get() as i64).into()),
            Opcode::BitXorK => arithmetic!(BitXor, (op.k.get() as i64).into()),
            Opcode::ShlK => arithmetic!(Shl, (op.k.get() as i64).into()),
            Opcode::ShrK => arithmetic!(Shr, (op.k.get() as i64).into()),
            Opcode::Neg => arithmetic!(Neg, register!(b).get()),
            Opcode::BitNot => arithmetic!(BitNot, register!(b).get()),
            Opcode::Not => register!(a).set((!register!(b).get().is_truthy()).into()),
            Opcode::Len => {
                let value = register!(b).get();
                if PROFILE {
                    op.operator().record_left(value);
                }
                let length = match value.as_table() {
                    Some(table) if table.metatable.get().is_none() => table.border().into(),
                    _ => slowly!(context.length_at(op, value)),
                };
                register!(a).set(length);
            }
            Opcode::Concat => {
                let registers = frame.registers(op.b, op.c.get());
                let operands = registers.slots(0, op.c.get().into());
                if PROFILE {
                    op.operator().record_pieces(operands);
                }
                let result = slowly!(context.concat(operands));
                register!(a).set(result);
            }

            Opcode::Jump => {
                ip = op.target();
                continue;
            }
            Opcode::JumpBack => jump_back!(),
            Opcode::Test => jump_if!(register!(a).get().is_truthy()),
            Opcode::Eq => {
                let (left, right) = (register!(a).get(), register!(b).get());
                see_operands!(left, right);
                jump_if!(match (left.tag(), right.tag()) {
                    (Tag::Integer, Tag::Integer) => left.bits() == right.bits(),
                    (Tag::Table, Tag::Table) | (Tag::Userdata, Tag::Userdata) => {
                        left.bits() == right.bits() || slowly!(context.equals_at(op, left, right))
                    }
                    (Tag::String, Tag::String) if left.bits() == right.bits() => true,
                    (Tag::String, Tag::String) => {
                        is_long_string(left) && slowly!(context.check_halt().map(|()| left.raw_equals(right)))
                    }
                    _ => left.raw_equals(right),
                });
            }
            Opcode::EqK => {
                let (left, right) = (register!(a).get(), op.constant_unchecked());
                see_operands!(left, right);
                jump_if!(match (left.tag(), right.tag()) {
                    (Tag::Float, _) | (_, Tag::Float) => left.raw_equals(right),
                    _ => left.is_identical(right),
                });
            }
            Opcode::Lt => compare!(register!(a).get(), <, register!(b).get(), less_than),
            Opcode::Le => compare!(register!(a).get(), <=, register!(b).get(), less_equal),
            Opcode::LtK => compare!(register!(a).get(), <, op.constant_unchecked(), less_than),
            Opcode::LeK => compare!(register!(a).get(), <=, op.constant_unchecked(), less_equal),
            Opcode::GtK => compare!(op.constant_unchecked(), <, register!(a).get(), less_than),
            Opcode::GeK => compare!(op.constant_unchecked(), <=, register!(a).get(), less_equal),

            Opcode::ForPrep => {
                let (start, limit, step) = (register!(a).get(), register!(a + 1).get(), register!(a + 2).get());
                see_operands!(start, limit);
                see_operands!(step, limit);
                let runs = match (start.as_integer(), limit.as_integer(), step.as_integer()) {
                    (Some(start), Some(limit), Some(1)) => start <= limit,
                    _ => slowly!(context.start_loop(op)),
                };
                if !runs {
                    ip = op.target();
                    continue;
                }
                register!(a + 3).set(register!(a).get());
            }
            Opcode::ForLoop => {
                let (index, last, step) =
                    (register!(a).get().bits(), register!(a + 1).get().bits(), register!(a + 2).get());
                let index = if step.tag() == Tag::Integer {
                    (index != last).then(|| Value::from(index.wrapping_add(step.bits()) as i64))
                } else {
                    let (limit, step) = (f64::from_bits(last), f64::from_bits(step.bits()));
                    let index = f64::from_bits(index) + step;
                    (if step > 0.0 { index <= limit } else { limit <= index }).then(|| index.into())
                };
                if let Some(index) = index {
                    register!(a).set(index);
                    register!(a + 3).set(index);
                    jump_back!();
                }
            }
            Opcode::ForInPrep => {
                slowly!(context.start_generic_loop(op));
                next_after_store!();
            }
            Opcode::ForIn if HOOKED => transfer!(context.call_iterator(op)),
            Opcode::ForIn => {
                let (iterator, table) = (register!(a).get(), register!(a + 1).get().as_table());
                let step = if let Some((table, cursor)) = table.zip(register!(a + 3).get().as_integer()) {
                    let mut cursor = Cursor(cursor as u64);
                    let step = context.objects.advance(table, &mut cursor);
                    register!(a + 3).set((cursor.0 as i64).into());
                    took!(generic_loop, if cursor.is_in_array() { LoopPath::ARRAY } else { LoopPath::PAST_ARRAY });
                    step
                } else if let Some((table, index)) = table.zip(register!(a + 2).get().as_integer())
                    && iterator.as_builtin().is_some_and(|builtin| builtin.intrinsic == Some(Intrinsic::IpairsStep))
                    && let item = table.get_integer(index.wrapping_add(1))
                    && (!item.is_nil() || table.metatable.get().is_none())
                {
                    if PROFILE {
                        op.call().record_callee(iterator);
                    }
                    (!item.is_nil()).then_some((index.wrapping_add(1).into(), item))
                } else {
                    transfer!(context.call_iterator(op))
                };
                let Some((key, value)) = step else {
                    ip = op.target();
                    continue;
                };
                if PROFILE {
                    op.generic_loop().record_values(key, value);
                }
                register!(a + 2).set(key);
                register!(a + 4).set(key);
                register!(a + 5).set(value);
                fill_missing(frame.registers(op.a + 4 * SLOT, op.c.get()), 2, op.c.get());
            }

            Opcode::Call => {
                let (function, callee) = (register!(a).get(), Frame::for_callee(register!(a)));
                let count = values_in(context, &frame.registers(op.a + 2 * SLOT, op.b), op.b).len();
                if PROFILE {
                    op.call().record(function, callee.slots(0, count));
                }
                if let Some(closure) = function.as_closure()
                    && let proto = closure.proto.get()
                    && !HOOKED
                    && is_quick_call::<PROFILE>(context, proto, callee)
                {
                    frame.set_point(Point::Interpreted(op));
                    callee.link(frame, Frame::INLINE_RETURN);
                    (frame, ip) = (callee, proto.code.get());
                    frame.header().owner.set(proto.address() as u64);
                    fill_missing(frame, count, proto.parameters);
                    poll!();
                    continue;
                }
                let Some(builtin) = function.as_builtin().filter(|_| !HOOKED) else {
                    transfer!(context.call_at_instruction(callee, count))
                };
                callee.link(frame, 0);
                // SAFETY: the instruction has laid out the call, and it is linked.
                let returned = slowly!(unsafe { context.enter_native(callee, builtin.function, count) });
                if PROFILE {
                    op.record_results(returned, context.stack.result_count());
                }
                if op.c.get() <= 1 {
                    register!(a).set(returned.0);
                } else {
                    slowly!(context.land_results(returned, frame.registers(op.a, op.c.get()).base(), op.c.get()));
                }
            }
            Opcode::TailCall => {
                let (function, callee) = (register!(a).get(), Frame::for_callee(register!(a)));
                let count = values_in(context, &frame.registers(op.a + 2 * SLOT, op.b), op.b).len();
                if PROFILE {
                    op.call().record(function, callee.slots(0, count));
                }
                if let Some(closure) = function.as_closure()
                    && let proto = closure.proto.get()
                    && !frame.has(Frame::VARARG)
                    && !HOOKED
                    && is_quick_call::<PROFILE>(context, proto, frame)
                {
                    frame.function_slot().set(function);
                    (0..count).for_each(|index| frame.slot(index).set(callee.slot(index).get()));
                    frame.set_flags(Frame::TAIL);
                    frame.header().owner.set(proto.address() as u64);
                    ip = proto.code.get();
                    fill_missing(frame, count, proto.parameters);
                    poll!();
                    continue;
                }
                transfer!(context.tail_call(callee, count));
            }
            Opcode::Return => {
                let registers = frame.registers(op.a, op.b);
                let results = values_in(context, &registers, op.b);
                if op.c.get() != 0 && context.stack.thread().close_top.get() >= context.stack.position(frame.base()) {
                    transfer!(context.close_and_return(results));
                }
                if HOOKED {
                    let returned = context.stack.returning(results);
                    return Err(context.return_by_dispatcher(returned));
                }
                if !frame.has(Frame::INLINE_RETURN) {
                    context.stack.set_frame(frame.caller());
                    return Ok(context.stack.returning(results));
                }
                frame = frame.caller();
                let op = frame.op();
                if op.opcode != Opcode::Call || op.c.get() > 1 {
                    context.stack.set_frame(frame);
                    let returned = context.stack.returning(results);
                    context.finish_call(returned)?;
                    frame = context.stack.frame();
                    ip = frame.op();
                    continue;
                }
                let first = results.first().map_or(Value::NIL, Slot::get);
                if PROFILE {
                    op.record_results(Returned(first), results.len() as u32);
                }
                frame.register(op.a).set(first);
                ip = op;
            }
            Opcode::Vararg => {
                let returned = context.stack.returning(frame.varargs());
                if PROFILE {
                    op.record_results(returned, context.stack.result_count());
                }
                slowly!(context.land_results(returned, frame.registers(op.a, op.c.get()).base(), op.c.get()));
            }
            Opcode::Closure => {
                let proto = frame.proto().child(op.x.get());
                let closure =
                    context.objects.new_closure(proto, |index| match proto.prototype.upvalues[index].capture {
                        Capture::Local(register) => cell_in(frame.register(register * SLOT)),
                        Capture::Upvalue(index) => upvalue(frame, index),
                    });
                register!(a).set(closure.into());
                next_after_store!();
            }
            Opcode::MarkClose => {
                let value = register!(a).get();
                if value.is_truthy() {
                    slowly!(context.mark_closing(frame.proto(), context.stack.position(register!(a)), value));
                    next_after_store!();
                }
            }
            Opcode::Close => {
                let position = context.stack.position(register!(a));
                if context.stack.thread().close_top.get() >= position {
                    slowly!(context.close_from(position, &[]));
                }
            }
        }
        ip = ip.wrapping_add(1);
    }
}
