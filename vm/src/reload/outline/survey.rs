//! Which statements make up the top level, and so which locals are retained.

use crate::bytecode::Register;
use crate::compiler::scope::Retention;
use crate::syntax::{Attribute, Block, Declaration, StatementId, StatementKind, Tree};

/// The upvalue of the root that holds the checkpoint of the statement that is running, or one more once it has returned.
pub(in crate::reload) const PROGRESS: u16 = 1;
/// The upvalue of the root that holds what it returned.
pub(in crate::reload) const EXPORT: u16 = 2;

/// With so many retained locals, further `do` blocks count as single statements.
const MAX_RETAINED: usize = 2000;

/// A statement of the root, or of a `do` block in it.
pub(in crate::reload) struct TopStatement {
    pub id: StatementId,
    /// How many registers hold values that are to be closed.
    pub registers: Register,
    /// Whether it lies after a label, so that it may run many times.
    pub may_repeat: bool,
}

/// Lists the top level, and declares the two variables that the reload engine keeps in every root.
pub(in crate::reload) fn survey(tree: &mut Tree) -> (Retention, Vec<TopStatement>) {
    let variables = ["(progress)", "(export)"].map(|name| {
        let name = tree.symbols.intern(name.as_bytes());
        tree.add_declaration(Declaration { name, attribute: Attribute::None })
    });
    let mut retention = Retention { variables: variables.into(), ..Retention::default() };
    let mut statements = Vec::new();
    add_block(tree, tree[tree.root()].body, 0, &mut retention, &mut statements);
    retention.checkpoints = statements.iter().map(|statement| statement.id).zip(0..).collect();
    (retention, statements)
}

fn add_block(
    tree: &Tree,
    block: Block,
    mut registers: Register,
    retention: &mut Retention,
    all: &mut Vec<TopStatement>,
) {
    let mut may_repeat = false;
    for &id in &tree[block.statements] {
        let statement = TopStatement { id, registers, may_repeat };
        match tree[id].kind {
            StatementKind::Label(_) => {
                may_repeat = true;
                continue;
            }
            _ if may_repeat => {}
            StatementKind::Do(inner) if retention.variables.len() < MAX_RETAINED => {
                add_block(tree, inner, registers, retention, all);
                continue;
            }
            StatementKind::Local { variables, .. } => {
                retention.variables.extend(variables.iter());
                if variables.iter().any(|variable| tree[variable].attribute == Attribute::Close) {
                    registers += variables.count() as Register;
                }
            }
            StatementKind::LocalFunction { variable, .. } => retention.variables.push(variable),
            _ => {}
        }
        all.push(statement);
    }
}
