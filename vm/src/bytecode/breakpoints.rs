//! Where a breakpoint on a line comes to lie in a function's code.

use super::{Opcode, Prototype};

impl Prototype {
    /// Whether a debugger may stop before instruction `pc`: the source calls for it, and no open values are in transit.
    pub fn is_stopping_place(&self, pc: usize) -> bool {
        self.lines.get(pc).is_some() && !self.is_silent(pc) && !self.code[pc].consumes_open()
    }

    /// The line at which a breakpoint on `line` stops this function, if it does. One on a line without code moves down, within
    /// the innermost function around it.
    pub fn breakpoint_line(&self, line: u32) -> Option<u32> {
        let spans =
            |function: &Self| function.first_line == 0 || (function.first_line..=function.last_line).contains(&line);
        if !spans(self) {
            return None;
        }
        let next = self.stopping_places().map(|place| place.1).filter(|&other| other >= line).min()?;
        (next == line || !self.children.iter().any(|child| spans(child))).then_some(next)
    }

    /// The instructions before which a breakpoint on `line` stops: the first of its line, and the first of each loop's body that
    /// starts there. So a statement stops once, though its code may leave the line and come back.
    pub fn breakpoint_places(&self, line: u32) -> Vec<usize> {
        let Some(line) = self.breakpoint_line(line) else { return Vec::new() };
        let back_edges = self.code.iter().filter(|it| matches!(it.opcode, Opcode::JumpBack | Opcode::ForLoop));
        let bodies = back_edges.map(|edge| edge.x as usize).filter_map(|start| {
            let start = start + usize::from(self.code[start].opcode == Opcode::ForIn);
            self.stopping_places().find(|place| place.0 >= start)
        });
        let first = self.stopping_places().find(|place| place.1 == line);
        first.into_iter().chain(bodies).filter(|place| place.1 == line).map(|place| place.0).collect()
    }

    fn stopping_places(&self) -> impl Iterator<Item = (usize, u32)> {
        (0..self.code.len()).filter(|&pc| self.is_stopping_place(pc)).filter_map(|pc| Some((pc, self.lines.get(pc)?)))
    }
}
