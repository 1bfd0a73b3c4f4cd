//! Exits and polls, and the records by which the vm reads a compiled frame.

use std::rc::Rc;

use dynasmrt::DynamicLabel;
use perilune_vm::compiled::{Catch, FrameState, Location};
use perilune_vm::runtime::Point;

use super::encode::{FRAME, RAX, memory};
use super::operands::Source;
use super::{Emitter, Placed};
use crate::ir::{Op, Reason, Safepoint, Snapshot, Var};
use crate::layout;
use crate::regalloc::{FREE, Operand};

/// A site whose code has no address yet.
pub struct PendingSite {
    pub number: u32,
    pub reason: Reason,
    /// For a call, the offset in the code at which it is resumed.
    pub resume: Option<usize>,
    pub extent: u32,
    pub catch: Catch,
    pub state: Rc<FrameState>,
    pub locations: Box<[(Var, Location)]>,
}

impl<'a> Emitter<'a> {
    pub(super) fn snapshot(&self, node: Placed) -> &'a Snapshot {
        &self.graph[self.safepoint(node).snapshot]
    }

    fn safepoint(&self, node: Placed) -> Safepoint {
        self.graph[node.var].safepoint.expect("the node can stop")
    }

    /// Where each variable of a node's stop is.
    fn locations(&mut self, node: Placed) -> Box<[(Var, Location)]> {
        let held = || (0..).zip(node.registers).filter(|(_, var)| **var != FREE);
        held().for_each(|(register, &var)| self.held_in[var.index()] = Some(register));
        let locate = |var: Var| match self.held_in[var.index()] {
            Some(register) => Location::Register(register),
            None => match self.source(Operand::Slot(var)) {
                Source::Frame(offset) | Source::FrameByte(offset) => Location::Frame(offset),
                Source::Word(word) => Location::Constant(word as u64),
                Source::Float(bits) => Location::Constant(bits),
                Source::Register(_) | Source::Address(..) => unreachable!("no script value is an address in the stack"),
            },
        };
        let variables = self.snapshot(node).variables.iter();
        let locations = variables.map(|&original| (original, locate(self.graph.resolve(original)))).collect();
        held().for_each(|(_, &var)| self.held_in[var.index()] = None);
        locations
    }

    /// Records where everything is at a node's stop, and gives the record's index.
    pub(super) fn site(&mut self, node: Placed, catch: Catch) -> usize {
        let (snapshot, locations) = (self.snapshot(node), self.locations(node));
        self.sites.push(PendingSite {
            number: self.compiled.reserve_site(),
            reason: self.safepoint(node).reason,
            resume: None,
            extent: (self.outgoing(snapshot.extent) - layout::HEADER_SIZE) as u32,
            catch,
            state: snapshot.state.clone(),
            locations,
        });
        self.sites.len() - 1
    }

    /// Writes in the frame's header that it stands at a site.
    pub(super) fn store_point(&mut self, site: usize) {
        let point = Point::Compiled(self.sites[site].number).encode();
        self.store_source(memory(FRAME, layout::FRAME_POINT), Source::Word(point as i64), RAX);
    }

    pub(super) fn exit(&mut self, node: Placed) {
        let site = self.site(node, Catch::Never);
        self.store_point(site);
        asm!(self.code; jmp =>self.exit);
    }

    pub(super) fn exit_label(&mut self, node: Placed<'a>) -> DynamicLabel {
        // The guards of one instruction mostly find its values in the same places, and then share an exit.
        let needed = self.graph.safepoint_variables(&self.graph[node.var]);
        let is_same_place = |(old, new): (&Var, &Var)| old == new || !needed.contains(old) && !needed.contains(new);
        if let Some((last, label)) = self.last_exit
            && self.safepoint(last) == self.safepoint(node)
            && last.registers.iter().zip(node.registers).all(is_same_place)
        {
            return label;
        }
        let label = self.out_of_line(move |emitter| emitter.exit(node));
        self.last_exit = Some((node, label));
        label
    }

    /// Counts a guard down towards a needless exit, if the graph asks for that.
    pub(super) fn fail_at_random(&mut self, guard: Placed, exit: DynamicLabel) {
        // A guard that follows a helper's store may not fail, for the interpreter would store again.
        let tested = self.graph[self.graph[guard.var].args[0]].op;
        if self.graph.fails_guards && !(matches!(tested, Op::Helper(_)) && tested.is_needed()) {
            asm!(self.code; dec DWORD [r15 + layout::GUARD_COUNTDOWN]; js =>exit);
        }
    }

    pub(super) fn poll(&mut self, node: Placed<'a>) {
        let done = self.code.new_dynamic_label();
        let answer = self.out_of_line(move |emitter| {
            let site = emitter.site(node, Catch::Never);
            emitter.store_point(site);
            emitter.far(0xE8, emitter.stubs.poll);
            asm!(emitter.code; jnz =>done; jmp =>emitter.leave);
        });
        asm!(self.code; cmp rsp, [BYTE r15 + layout::POLL_LIMIT as i8]; jb =>answer; =>done);
    }
}
