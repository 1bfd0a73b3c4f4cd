//! Ending an instruction whose call has returned, however long it was suspended.

use crate::Context;
use crate::bytecode::{OPEN, Opcode};
use crate::object::{Op, Pending, Returned};
use crate::stack::Point;

impl Context {
    /// Ends the call, tail call or generic loop step that the top frame waits in.
    #[inline]
    pub(super) fn finish_call(&mut self, returned: Returned) -> Result<(), Pending> {
        let frame = self.stack.frame();
        let op = frame.op();
        let mut next: *const Op = std::ptr::from_ref(op).wrapping_add(1);
        if op.opcode() != Opcode::ForIn {
            op.record_results(returned, self.stack.result_count());
            let wanted = if op.opcode() == Opcode::Call { op.c.get() } else { OPEN };
            self.land_results(returned, self.stack.frame().registers(op.a, wanted).base(), wanted)?;
        } else if returned.0.is_nil() {
            next = op.target();
        } else {
            let base = self.stack.frame().registers(op.a, 4 + op.c.get());
            self.land_results(returned, base.slot(4), op.c.get())?;
            base.slot(2).set(returned.0);
            op.generic_loop().record_values(returned.0, if op.c.get() > 1 { base.slot(5).get() } else { returned.0 });
        }
        self.stack.frame().set_point(Point::Interpreted(next));
        Ok(())
    }

    /// Ends any instruction that the top frame waits in. Gives the frame's own results if that was its last.
    pub(super) fn finish_instruction(&mut self, returned: Returned) -> Result<Option<Returned>, Pending> {
        use Opcode::*;
        let frame = self.stack.frame();
        let op = frame.op();
        let mut next: *const Op = std::ptr::from_ref(op).wrapping_add(1);
        match op.opcode() {
            Call | TailCall | ForIn => return self.finish_call(returned).map(|()| None),
            Return => return self.pop_frame(returned).map(Some),
            Eq | Lt | Le | EqK | LtK | LeK | GtK | GeK if returned.0.is_truthy() == (op.c.get() != 0) => {
                next = op.target()
            }
            Eq | Lt | Le | EqK | LtK | LeK | GtK | GeK => {}
            SetGlobal | SetField | InitField | SetItem | SetIndex | InitList | SetCell | SetUpvalue => {}
            MarkClose | ForInPrep | Close => {}
            Method => {
                frame.registers(op.a, 3).slot(2).set(frame.register(op.b).get());
                frame.register(op.a).set(returned.0);
            }
            _ => frame.register(op.a).set(returned.0),
        }
        frame.set_point(Point::Interpreted(next));
        Ok(None)
    }
}
