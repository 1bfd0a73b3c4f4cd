//! Deoptimisation: replacing a compiled frame with the interpreted frames that it stands for.
//!
//! A compiled frame reaches at least as far as those would, so they fit below its callee, which stays where it is.

use super::protect::finish_protected_call;
use crate::Context;
use crate::compiled::{Body, InlinedFrame, Place, Reader, VirtualObject};
use crate::heap::Gc;
use crate::object::{Marks, Resync, Thread, Value};
use crate::objects::Objects;
use crate::stack::{Frame, Point};

/// A value that has been read from the frame, or the number of an object to allocate.
type Read = Result<Value, u32>;

impl Context {
    /// Deoptimises the top frame, which is compiled and has no native frame.
    ///
    /// # Safety
    /// If its site keeps values in machine registers, those have just been saved.
    pub unsafe fn deoptimise_top_frame(&mut self) {
        let innermost = self.deoptimise(self.stack.frame(), None);
        self.stack.return_to(innermost);
    }

    /// Deoptimises the compiled frames of any coroutine, from its top down to `lowest`, so that their variables can be read
    /// and written.
    pub(crate) fn deoptimise_frames(&mut self, thread: Gc<Thread>, lowest: Frame) {
        self.stack.save_thread();
        let mut callee = None;
        let frames: Vec<Frame> = thread.top_frame().downwards().take_while(|&frame| frame >= lowest).collect();
        for frame in frames {
            let mut outermost = frame;
            if let Point::Compiled(site) = frame.point() {
                self.objects.code.pin(self.objects.code.site(site).code);
                self.objects.code.resync.add(Resync::DEOPTIMISED);
                let caller = frame.caller();
                let innermost = self.deoptimise(frame, callee);
                outermost = innermost.downwards().find(|inlined| inlined.caller() == caller).unwrap_or(frame);
                if callee.is_none() {
                    thread.frame.set((innermost.base() as usize - thread.stack.get() as usize) as u32);
                }
            }
            callee = Some(outermost);
        }
        self.objects.remember(thread.into());
        self.stack.return_to(self.stack.thread().top_frame());
    }

    /// Deoptimises one frame, links `callee` to the innermost of the new ones, and gives that.
    pub(crate) fn deoptimise(&mut self, frame: Frame, callee: Option<Frame>) -> Frame {
        let Point::Compiled(site) = frame.point() else { return frame };
        let reader = self.objects.code.reader(frame.base(), site);
        let state = reader.site.state.clone();
        let mut inlined: Vec<&InlinedFrame> = state.innermost.outwards().collect();
        inlined.reverse();
        // Everything is read first, since the new frames overwrite the spilled values.
        let reads = read_all(reader, inlined.iter().flat_map(|frame| frame.places()));
        let contents = state.objects.iter().map(|object| read_all(reader, object.1.places())).collect();
        let mut materialiser =
            Materialiser { descriptions: &state.objects, contents, made: vec![None; state.objects.len()] };
        let values: Vec<Value> = reads.into_iter().map(|read| materialiser.resolve(&mut self.objects, read)).collect();
        materialiser.fill(&mut self.objects);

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
            self.stack.set_top(caller.base().wrapping_add(end.into()));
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

/// Allocates the virtual objects of a frame state.
struct Materialiser<'a> {
    descriptions: &'a [(u32, VirtualObject)],
    contents: Vec<Vec<Read>>,
    made: Vec<Option<Value>>,
}

impl Materialiser<'_> {
    /// Tables and cells are made empty, so that cycles need no care.
    fn resolve(&mut self, objects: &mut Objects, read: Read) -> Value {
        let index = match read {
            Ok(value) => return value,
            Err(number) => self.descriptions.partition_point(|object| object.0 < number),
        };
        if let Some(value) = self.made[index] {
            return value;
        }
        let value = match &self.descriptions[index].1 {
            VirtualObject::Real(_) => self.resolve(objects, self.contents[index][0]),
            VirtualObject::Cell(_) => objects.new_cell(Value::NIL).into(),
            VirtualObject::Table { fields, items, .. } => objects.new_table(fields.len(), items.len()).into(),
            &VirtualObject::Text(assembly, _) => {
                let pieces = self.resolve_contents(objects, index);
                objects.assemble(assembly, pieces.len(), |_, index| pieces[index]).into()
            }
            &VirtualObject::Closure { proto, .. } => {
                let cells = self.resolve_contents(objects, index);
                objects.new_closure(proto, |index| cells[index].as_cell().expect("a closure captures cells")).into()
            }
        };
        objects.backdate(value);
        *self.made[index].insert(value)
    }

    fn resolve_contents(&mut self, objects: &mut Objects, index: usize) -> Vec<Value> {
        self.contents[index].clone().into_iter().map(|read| self.resolve(objects, read)).collect()
    }

    fn fill(&mut self, objects: &mut Objects) {
        for (index, (number, description)) in self.descriptions.iter().enumerate() {
            let object = self.resolve(objects, Err(*number));
            let contents = self.resolve_contents(objects, index);
            match (description, object.as_table(), object.as_cell()) {
                (VirtualObject::Cell(_), _, Some(cell)) => cell.slot().set(contents[0]),
                (VirtualObject::Table { shape, fields, .. }, Some(table), _) => {
                    let (values, items) = contents[1..].split_at(fields.len());
                    assert_eq!(values.len(), objects.shapes.get(*shape).fields.into());
                    assert!(values.len() <= table.header.aux.get().into() && items.len() <= table.array_capacity());
                    table.set_shape(*shape);
                    objects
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
                        metatable.observe_as_metatable();
                    }
                }
                _ => {}
            }
        }
    }
}
