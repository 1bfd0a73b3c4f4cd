//! The records by which the vm reads a compiled frame at a safepoint.

use std::rc::Rc;

use perilune_vm::compiled::{Catch, Compiled, FrameState, Location};

use super::frame::FrameLayout;
use crate::ir::{Reason, Safepoint, Var};
use crate::masm::{Label, Register, Source};
use crate::regalloc::{NodePlan, Operand, held};
use crate::routines::frames::Function;
use crate::routines::{Assembly, ResumePoint, safepoints};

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

pub(super) struct Sites<'a> {
    frame: FrameLayout<'a>,
    compiled: &'a mut Compiled,
    sites: Vec<PendingSite>,
    last_exit: Option<(&'a NodePlan, Label)>,
    /// By variable, its register at the site that is being recorded.
    held_in: Vec<Option<Register>>,
}

impl<'a> Sites<'a> {
    pub fn new(frame: FrameLayout<'a>, compiled: &'a mut Compiled) -> Self {
        let (sites, held_in) = (Vec::with_capacity(frame.graph.snapshots.len()), vec![None; frame.graph.nodes.len()]);
        Self { frame, compiled, sites, last_exit: None, held_in }
    }

    fn safepoint(&self, node: &NodePlan) -> Safepoint {
        self.frame.graph[node.var].safepoint.expect("the node has a safepoint")
    }

    /// The index that the next record will have.
    pub fn count(&self) -> usize {
        self.sites.len()
    }

    /// Records where everything is at a node's safepoint.
    pub fn record(&mut self, node: &NodePlan, catch: Catch) -> &PendingSite {
        let Safepoint { snapshot, reason } = self.safepoint(node);
        let snapshot = &self.frame.graph[snapshot];
        let site = PendingSite {
            number: self.compiled.reserve_site(),
            reason,
            resume: None,
            extent: self.frame.used(snapshot.extent) as u32,
            catch,
            state: snapshot.state.clone(),
            locations: self.locate(&snapshot.variables, node),
        };
        self.sites.push(site);
        &self.sites[self.sites.len() - 1]
    }

    fn locate(&mut self, variables: &[Var], node: &NodePlan) -> Box<[(Var, Location)]> {
        let (frame, registers) = (self.frame, self.frame.allocation.registers_at(node));
        held(registers).for_each(|(register, var)| self.held_in[var.index()] = Some(register));
        let locate = |var: Var| match self.held_in[var.index()] {
            Some(register) => Location::Register(register.0),
            None => match frame.source(Operand::Slot(var)) {
                Source::Memory(slot) => Location::Frame(slot.offset),
                Source::Word(word) => Location::Constant(word as u64),
                Source::Float(bits) => Location::Constant(bits),
                Source::Register(_) | Source::Address(..) => unreachable!("no script value is an address in the stack"),
            },
        };
        let locations = variables.iter().map(|&original| (original, locate(frame.graph.resolve(original)))).collect();
        held(registers).for_each(|(_, var)| self.held_in[var.index()] = None);
        locations
    }

    /// The label of code, out of line, that deoptimises at a node's safepoint.
    pub fn exit(&mut self, asm: &mut Assembly, function: Function, node: &'a NodePlan) -> Label {
        if let Some((_, label)) = self.last_exit.filter(|&(last, _)| self.can_share_exit(last, node)) {
            return label;
        }
        let site = self.record(node, Catch::Never).number;
        let label = asm.out_of_line(move |asm| safepoints::exit(asm, function, site));
        self.last_exit = Some((node, label));
        label
    }

    /// The guards of one instruction mostly find its values in the same places.
    fn can_share_exit(&self, first: &NodePlan, second: &NodePlan) -> bool {
        let FrameLayout { graph, allocation, .. } = self.frame;
        let needed = graph.safepoint_variables(&graph[second.var]);
        let is_same_place = |(old, new): (&Var, &Var)| old == new || !needed.contains(old) && !needed.contains(new);
        self.safepoint(first) == self.safepoint(second)
            && allocation.registers_at(first).iter().zip(allocation.registers_at(second)).all(is_same_place)
    }

    /// Gives the numbers of the sites back.
    pub fn abandon(self) {
        self.compiled.release_sites(&self.sites.iter().map(|site| site.number).collect::<Vec<_>>());
    }

    /// Each resume point names its call by the index of its record.
    pub fn finish(mut self, resume_points: Vec<ResumePoint>) -> Vec<PendingSite> {
        resume_points.into_iter().for_each(|point| self.sites[point.call].resume = Some(point.offset));
        self.sites
    }
}
