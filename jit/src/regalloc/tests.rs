//! The verifier accepts what the allocator does, and catches faults that are planted in it.

use perilune_vm::{Runtime, compiler, stdlib};

use super::verify::verify;
use super::{Allocation, FREE, NodePlan, Operand, Step, allocate, held, may_call_helper};
use crate::build::{Effort, Request, build};
use crate::ir::{Graph, Op};
use crate::masm::RegisterFile;
use crate::stack_share::StackShare;
use crate::target::TARGET;
use crate::{Mode, passes, set_mode};

/// Values that rotate through a loop, are live across calls and helpers, and outnumber the registers.
const SOURCE: &str = "local function subject(n, list, f)
        local a, b, c, d, e, g, h, x = n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n * 0.5
        for i = 1, n do
            a, b, c = b, c, a + list[i % #list + 1]
            if i % 3 == 0 then d, e = e, f(i, 1) // 1 | 0 elseif i % 3 == 1 then list.last = { g, h } end
            g, h, x = h ~ i, g + d * e, x ^ 0.5 + i
        end
        return a + b + c + d + e + g + h + x
    end
    subject(9, { 1, 2, 3 }, os.difftime)
    return subject";

fn graph() -> Graph {
    // SAFETY: nothing is kept across a collection.
    let mut context = unsafe { Runtime::new() };
    stdlib::LIBRARIES.iter().for_each(|(_, open)| open(&mut context).unwrap());
    set_mode(&mut context, Mode::Tiered);
    let globals = context.objects.globals();
    let main = context.objects.instantiate(compiler::compile(SOURCE.as_bytes(), b"=test").unwrap(), globals.into());
    let proto = context.call_protected(main.into(), &[]).unwrap().as_closure().unwrap().proto();
    let (effort, stack) = (Effort::Quick, StackShare::here().unwrap());
    let request = Request {
        made_up_profile: None,
        proto,
        receiver: None,
        loop_entry: None,
        is_first_run: false,
        is_complete: true,
        has_origins: false,
        effort,
        stack,
    };
    let mut graph = build(&mut context, &request).unwrap().graph;
    passes::run(&mut graph);
    graph
}

/// Plants a fault in each place in turn, for which `plant` is given a fresh allocation and a number. It says whether there is
/// such a place. Gives how many faults were caught, and how many were planted.
fn planted(plant: impl Fn(&Graph, &mut Allocation, usize) -> Option<()>) -> (usize, usize) {
    let (graph, file) = (graph(), &TARGET.registers);
    let is_caught = |place| {
        let mut allocation = allocate(&graph, file);
        assert_eq!(verify(&graph, &allocation, file), Ok(()));
        plant(&graph, &mut allocation, place).map(|()| verify(&graph, &allocation, file).is_err())
    };
    let verdicts: Vec<bool> = (0..).map_while(is_caught).collect();
    (verdicts.iter().filter(|&&is_caught| is_caught).count(), verdicts.len())
}

#[track_caller]
fn assert_all_caught((caught, planted): (usize, usize)) {
    assert!(planted > 0 && caught == planted, "{caught} of {planted} were caught");
}

/// Some faults are harmless, such as the loss of a value that is never read from that place again.
#[track_caller]
fn assert_most_caught((caught, planted): (usize, usize)) {
    assert!(planted > 0 && caught * 2 > planted, "{caught} of {planted} were caught");
}

fn nodes(steps: &mut [Step]) -> impl Iterator<Item = &mut NodePlan> {
    steps.iter_mut().filter_map(|step| if let Step::Node(node) = step { Some(node) } else { None })
}

fn moves(steps: &mut [Step]) -> impl Iterator<Item = &mut (Operand, Operand)> {
    steps.iter_mut().filter_map(|step| if let Step::Moves(moves) = step { Some(moves) } else { None }).flatten()
}

#[test]
fn any_number_of_registers_gives_a_correct_allocation() {
    let (graph, all) = (graph(), &TARGET.registers);
    for count in 5..=all.words.len() {
        let file = RegisterFile { words: &all.words[..count], floats: &all.floats[..count - 2], ..*all };
        assert_eq!(verify(&graph, &allocate(&graph, &file), &file), Ok(()));
    }
}

#[test]
fn an_operand_in_the_wrong_register_is_caught() {
    assert_all_caught(planted(|_, allocation, place| {
        let operands = nodes(&mut allocation.steps).flat_map(|node| &mut node.args);
        let operand = operands.filter(|operand| matches!(operand, Operand::Register(_))).nth(place)?;
        *operand =
            TARGET.registers.words.iter().map(|&other| Operand::Register(other)).find(|other| other != operand)?;
        Some(())
    }));
}

#[test]
fn a_lost_move_is_caught() {
    assert_most_caught(planted(|_, allocation, place| {
        moves(&mut allocation.steps).nth(place).map(|(from, to)| *from = *to)
    }));
}

#[test]
fn a_spill_of_the_wrong_register_is_caught() {
    assert_most_caught(planted(|_, allocation, place| {
        let Allocation { steps, excess, .. } = allocation;
        let is_made = |step: &&mut Step| matches!(step, Step::Spill(var, _) if excess[var.index()] <= 0.0);
        let Step::Spill(_, register) = steps.iter_mut().filter(is_made).nth(place)? else { return None };
        *register = TARGET.registers.scratch[0];
        Some(())
    }));
}

#[test]
fn parallel_moves_that_are_crossed_are_caught() {
    assert_all_caught(planted(|_, allocation, place| {
        let pairs = allocation.steps.iter_mut().filter_map(|step| match step {
            Step::Moves(moves) => moves.first_chunk_mut().filter(|[first, second]| first.0 != second.0),
            Step::Node(_) | Step::Spill(..) => None,
        });
        pairs.into_iter().nth(place).map(|[first, second]| std::mem::swap(&mut first.0, &mut second.0))
    }));
}

#[test]
fn a_safepoint_that_names_the_wrong_register_is_caught() {
    assert_all_caught(planted(|graph, allocation, place| {
        let Allocation { steps, registers, .. } = allocation;
        let needed = nodes(steps).filter_map(|node| {
            let (index, needed) = (node.registers? as usize, graph.safepoint_variables(&graph[node.var]));
            Some((index, held(&registers[index]).find(|(_, var)| needed.contains(var))?.0))
        });
        let (index, register) = needed.into_iter().nth(place)?;
        registers[index].swap(register.index(), TARGET.registers.scratch[0].index());
        Some(())
    }));
}

#[test]
fn a_live_register_that_is_not_saved_around_a_helper_is_caught() {
    assert_most_caught(planted(|graph, allocation, place| {
        let Allocation { steps, registers, .. } = allocation;
        let records = nodes(steps).filter(|node| may_call_helper(graph[node.var].op)).filter_map(|node| node.registers);
        let mut saved = records.flat_map(|index| held(&registers[index as usize]).map(move |held| (index, held.0)));
        let (index, register) = saved.nth(place)?;
        drop(saved);
        registers[index as usize][register.index()] = FREE;
        Some(())
    }));
}

#[test]
fn a_value_that_stays_in_a_register_across_a_call_is_caught() {
    assert_all_caught(planted(|graph, allocation, place| {
        let calls = nodes(&mut allocation.steps).filter(|node| matches!(graph[node.var].op, Op::Call { .. }));
        let mut kept = calls.flat_map(|call| {
            let index = call.registers.unwrap() as usize;
            graph.safepoint_variables(&graph[call.var]).iter().map(move |&var| (index, var))
        });
        let (index, var) = kept.nth(place)?;
        allocation.registers[index][TARGET.registers.words[0].index()] = var;
        Some(())
    }));
}

#[test]
fn live_variables_that_share_a_slot_are_caught() {
    assert_all_caught(planted(|graph, allocation, place| {
        // Whatever one call's safepoint needs is in slots, all at the same time.
        let call = nodes(&mut allocation.steps).find(|node| matches!(graph[node.var].op, Op::Call { .. }))?;
        let &[first, second] = graph.safepoint_variables(&graph[call.var]).windows(2).nth(place)? else { return None };
        allocation.slots[second.index()] = allocation.slots[first.index()];
        Some(())
    }));
}
