//! Deoptimisation: rewriting a compiled frame as the interpreted frames that it stands for.
//!
//! A compiled frame reaches at least as far as those would, so they fit below its callee, which stays where it is.

use super::protect::finish_protected_call;
use crate::Context;
use crate::compiled::{Body, InlinedFrame, Place, Reader, VirtualObject};
use crate::heap::{Gc, Header};
use crate::object::{Marks, Thread, Value};
use crate::runtime::{Frame, Point};

/// A value that has been read from the frame, or the number of an object to allocate.
type Read = Result<Value, u32>;

impl Context {
    /// Rewrites the top frame, which is compiled and has no native frame.
    pub fn rewrite_top_frame(&mut self) {
        let innermost = self.rewrite(self.frame, None);
        self.return_to(innermost);
    }

    /// Rewrites the compiled frames of any coroutine, from its top down to `lowest`, so that their variables can be read
    /// and written.
    pub fn rewrite_frames(&mut self, thread: Gc<Thread>, lowest: Frame) {
        self.save_thread();
        let mut callee = None;
        let frames: Vec<Frame> = thread.top_frame().downwards().take_while(|&frame| frame >= lowest).collect();
        for frame in frames {
            let mut outermost = frame;
            if let Point::Compiled(site) = frame.point() {
                self.compiled.pin(self.compiled.site(site).code);
                self.pending.is_stale = true;
                let caller = frame.caller();
                let innermost = self.rewrite(frame, callee);
                outermost = innermost.downwards().find(|inlined| inlined.caller() == caller).unwrap_or(frame);
                if callee.is_none() {
                    thread.frame.set((innermost.base() as usize - thread.stack.get() as usize) as u32);
                }
            }
            callee = Some(outermost);
        }
        self.remember(thread.into());
        self.return_to(self.thread.top_frame());
    }

    /// Rewrites one frame, links `callee` to the innermost of the new ones, and gives that.
    pub(crate) fn rewrite(&mut self, frame: Frame, callee: Option<Frame>) -> Frame {
        let Point::Compiled(site) = frame.point() else { return frame };
        let reader = self.reader(frame, site);
        let state = reader.site.state.clone();
        let mut inlined: Vec<&InlinedFrame> = state.innermost.outwards().collect();
        inlined.reverse();
        // Everything is read first, since the new frames overwrite the spilled values.
        let reads = read_all(reader, inlined.iter().flat_map(|frame| frame.places()));
        let contents = state.objects.iter().map(|object| read_all(reader, object.1.places())).collect();
        let mut objects = Objects { descriptions: &state.objects, contents, made: vec![None; state.objects.len()] };
        let values: Vec<Value> = reads.into_iter().map(|read| objects.resolve(self, read)).collect();
        objects.fill(self);

        let mut values = values.into_iter();
        let mut next = || values.next().expect("each place was read");
        let mut caller = frame.caller();
        let mut flags = frame.header().flags.get() & !Frame::COUNTED;
        for description in inlined {
            // SAFETY: the compiled frame's extent covers this frame.
            let mut new = unsafe { Frame::at(frame.base().add(description.offset as usize)) };
            new.function_slot().set(next());
            new.link(caller, std::mem::take(&mut flags) | if description.is_tail { Frame::TAIL } else { 0 });
            match &description.body {
                Body::Script { proto, pc, registers, varargs } => {
                    let contents: Vec<Value> = registers.iter().map(|_| next()).collect();
                    if let Some(varargs) = varargs {
                        let parameters = usize::from(proto.parameters);
                        new.slots(0, parameters).iter().for_each(|slot| slot.set(Value::NIL));
                        new.slots(parameters, varargs.len()).iter().for_each(|slot| slot.set(next()));
                        new = new.move_above_varargs(parameters, parameters + varargs.len());
                    }
                    registers.iter().zip(contents).for_each(|(place, value)| new.slot(place.0.into()).set(value));
                    new.interpret_at(*proto, &proto.ops()[*pc as usize]);
                }
                Body::Protected(_) => {
                    new.slot(0).set(next());
                    new.set_flags(Frame::CATCHES);
                    new.set_point(Point::Native(1));
                    new.set_continuation(finish_protected_call);
                }
            }
            caller = new;
        }
        if let Some(end) = state.open_end {
            self.top = caller.base().wrapping_add(end.into());
        }
        if let Some(callee) = callee {
            callee.link(caller, callee.header().flags.get());
        }
        caller
    }
}

fn read_all<'a>(reader: Reader, places: impl Iterator<Item = &'a Place>) -> Vec<Read> {
    places.map(|&place| reader.read(place)).collect()
}

/// The objects of a frame state, as they are allocated.
struct Objects<'a> {
    descriptions: &'a [(u32, VirtualObject)],
    contents: Vec<Vec<Read>>,
    made: Vec<Option<Value>>,
}

impl Objects<'_> {
    /// Tables and cells are made empty, so that cycles need no care.
    fn resolve(&mut self, context: &mut Context, read: Read) -> Value {
        let index = match read {
            Ok(value) => return value,
            Err(number) => self.descriptions.partition_point(|object| object.0 < number),
        };
        if let Some(value) = self.made[index] {
            return value;
        }
        let value = match &self.descriptions[index].1 {
            VirtualObject::Real(_) => self.resolve(context, self.contents[index][0]),
            VirtualObject::Cell(_) => context.new_cell(Value::NIL).into(),
            VirtualObject::Table { fields, items, .. } => context.new_table(fields.len(), items.len()).into(),
            &VirtualObject::Closure { proto, .. } => {
                let cells = self.resolve_contents(context, index);
                context.new_closure(proto, |index| cells[index].as_cell().expect("a closure captures cells")).into()
            }
        };
        context.backdate(value);
        *self.made[index].insert(value)
    }

    fn resolve_contents(&mut self, context: &mut Context, index: usize) -> Vec<Value> {
        self.contents[index].clone().into_iter().map(|read| self.resolve(context, read)).collect()
    }

    fn fill(&mut self, context: &mut Context) {
        for (index, (number, description)) in self.descriptions.iter().enumerate() {
            let object = self.resolve(context, Err(*number));
            let contents = self.resolve_contents(context, index);
            match (description, object.as_table(), object.as_cell()) {
                (VirtualObject::Cell(_), _, Some(cell)) => cell.slot().set(contents[0]),
                (VirtualObject::Table { shape, fields, .. }, Some(table), _) => {
                    let (values, items) = contents[1..].split_at(fields.len());
                    assert_eq!(values.len(), context.shapes.get(*shape).fields.into());
                    assert!(values.len() <= table.header.aux.get().into() && items.len() <= table.array_capacity());
                    table.shape.set(*shape);
                    context
                        .shapes
                        .fields_of(&table)
                        .iter()
                        .zip(values)
                        .for_each(|(slot, &value)| slot.set_field(value, Marks::empty()));
                    for &item in items {
                        table.try_append(item);
                    }
                    table.metatable.set(contents[0].as_table());
                    if let Some(metatable) = table.metatable.get() {
                        metatable.header.set(Header::METATABLE | Header::OBSERVED);
                    }
                }
                _ => {}
            }
        }
    }
}
