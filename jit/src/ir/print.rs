//! The graph as text. It shows no addresses, so that it is the same from run to run.

use std::fmt::{self, Write};

use foldhash::HashMap;
use perilune_vm::compiled::Body;

use super::{Access, BlockId, Graph, LoopTree, Op, Predecessors, Rep, Test, Var};
use crate::effects::Regions;

/// Numbers variables and blocks in the order in which they are first shown.
#[derive(Default)]
struct Names {
    variables: HashMap<Var, usize>,
    blocks: HashMap<BlockId, usize>,
}

impl Names {
    fn variable(&mut self, graph: &Graph, var: Var) -> String {
        match graph[var].op {
            Op::Word(word) if (1 << 40..1 << 47).contains(&word) => "<address>".into(),
            Op::Word(word) => (word as i64).to_string(),
            Op::Float(bits) => format!("{:?}", f64::from_bits(bits)),
            Op::Address(base) => format!("{base:?}"),
            _ => {
                let count = self.variables.len();
                format!(
                    "{}{}",
                    if graph[var].rep == Rep::Float { 'f' } else { 'v' },
                    self.variables.entry(var).or_insert(count)
                )
            }
        }
    }

    fn list(&mut self, graph: &Graph, vars: &[Var]) -> String {
        vars.iter().map(|&var| self.variable(graph, var)).collect::<Vec<_>>().join(", ")
    }

    fn operation(&self, op: Op) -> String {
        match op {
            Op::Int(op) => format!("{op:?}"),
            Op::Real(op) => format!("Float{op:?}"),
            Op::Entry { offset, is_tag } => format!("Entry{} {offset}", if is_tag { "Tag" } else { "" }),
            Op::Load(access) => format!("Load {access}"),
            Op::Store(access) => format!("Store {access}"),
            Op::Select(test) => format!("Select {test}"),
            Op::Guard(test) => format!("Guard {test}"),
            Op::Helper(helper) => format!("Helper {helper:?}"),
            Op::HelperIf(test, helper) => format!("Helper {helper:?} if {test}"),
            Op::Call { callee, catch, .. } => {
                format!("CheckedCall {callee:?}{}", if catch.is_some() { " catching" } else { "" })
            }
            Op::Vector(_) => "Vector".into(),
            Op::Jump(target) => format!("Jump b{}", self.blocks[&target]),
            Op::Branch(test, yes, no) => format!("Branch b{} b{} {test}", self.blocks[&yes], self.blocks[&no]),
            op => format!("{op:?}"),
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}[", self.width)?;
        match self.region {
            region if region.is_empty() => formatter.write_str("fixed")?,
            region if region.is_all() => formatter.write_str("new")?,
            region => write!(
                formatter,
                "{}",
                region.iter_names().map(|name| name.0).collect::<Vec<_>>().join("|").to_lowercase()
            )?,
        }
        // The layout of the context is of no interest, and changes often.
        if self.region != Regions::RUNTIME {
            write!(formatter, " {:+}", self.offset)?;
        }
        if self.scale != 0 {
            write!(formatter, " *{}", self.scale)?;
        }
        formatter.write_char(']')
    }
}

impl fmt::Display for Test {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{:?}", if self.is_negated { "Not" } else { "" }, self.cond)?;
        self.memory.map_or(Ok(()), |access| write!(formatter, " {access}"))
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut names = Names { blocks: self.order.iter().copied().zip(0..).collect(), ..Names::default() };
        let loops = LoopTree::of_graph(self, &Predecessors::of_graph(self));
        for (number, &id) in self.order.iter().enumerate() {
            let block = &self[id];
            let kind = match loops.around(id).count() {
                1 if loops.is_header(id) => " loop".into(),
                depth if loops.is_header(id) => format!(" loop, {depth} deep"),
                _ if block.is_cold => " cold".into(),
                _ => String::new(),
            };
            writeln!(formatter, "b{number}({}){kind}:", names.list(self, &block.params))?;
            for &var in &block.nodes {
                let node = &self[var];
                let result = if node.rep == Rep::Nothing { String::new() } else { names.variable(self, var) + " = " };
                write!(formatter, "    {result}{}", names.operation(node.op))?;
                if !node.args.is_empty() {
                    write!(formatter, " {}", names.list(self, &node.args))?;
                }
                if let Some(safepoint) = node.safepoint {
                    write!(formatter, "  ; {:?}, line", safepoint.reason)?;
                    for frame in self[safepoint.snapshot].state.innermost.outwards() {
                        match frame.body {
                            Body::Script { proto, pc, .. } => {
                                write!(formatter, " {}", proto.prototype.line_at(pc as usize).unwrap_or(0))?
                            }
                            Body::Protected(_) => write!(formatter, " pcall")?,
                        }
                    }
                }
                writeln!(formatter)?;
            }
        }
        Ok(())
    }
}
