//! The name that a function is given where it is defined.

use std::sync::Arc;

use super::{Instruction, Opcode, Prototype, Register, VariableName};

impl Prototype {
    /// What the source calls `child`, such as `update` or `Player.draw`, if it is put straight into a variable or a field.
    pub fn name_of_child(&self, child: &Self) -> Option<Vec<u8>> {
        let index = self.children.iter().position(|it| std::ptr::eq(Arc::as_ptr(it), child))?;
        let made = self.code.iter().position(|it| it.opcode == Opcode::Closure && it.x as usize == index)?;
        let register = self.code[made].a;
        for (pc, &Instruction { opcode, a, b, x, .. }) in self.code.iter().enumerate().skip(made + 1) {
            if let Some(name) = self.local_in(pc, register) {
                return Some(name.to_vec());
            }
            let name = match opcode {
                Opcode::SetField | Opcode::SetGlobal if a == register => {
                    let table = if opcode == Opcode::SetField {
                        self.describe_register(pc, b)
                    } else {
                        Some(self.describe_upvalue(b))
                    };
                    return Some(field_name(table, self.string_constant(x)?));
                }
                Opcode::InitField if a == register => self.string_constant(x),
                Opcode::SetUpvalue if a == register => self.upvalues[usize::from(b)].name.as_deref(),
                Opcode::SetCell | Opcode::Move if b == register => self.local_in(pc, a),
                _ if self.reads(pc).contains(register) && opcode != Opcode::NewCell => None,
                _ => continue,
            };
            return name.map(<[u8]>::to_vec);
        }
        None
    }

    fn local_in(&self, pc: usize, register: Register) -> Option<&[u8]> {
        self.locals_at(pc).find(|local| local.register == register)?.name.as_deref()
    }
}

fn field_name(table: Option<VariableName>, key: &[u8]) -> Vec<u8> {
    let table = table.filter(|table| !matches!(&*table.name, b"_ENV" | b"?" | b"integer index"));
    table.map_or_else(|| key.to_vec(), |table| [&table.name, &b"."[..], key].concat())
}
