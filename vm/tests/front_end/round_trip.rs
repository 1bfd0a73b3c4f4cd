//! Every function of a random program is the same after a dump and a load.

use std::sync::Arc;

use perilune_vm::bytecode::{Prototype, verify};
use perilune_vm::chunk::{dump, load};
use perilune_vm::number::random::Xoshiro256;

use crate::compiled;

/// In each form, `B` stands for a block, `E` for an expression, `N` for a name and `L` for its label.
const STATEMENTS: &str = "N = E|N, N.x, N[ E ] = E, E|local N|local N, N = E|local k <const> = E|local z <close> = E|N(E, E)|\
    N:m{E}|do B end|while E do B if E then break end end|repeat B until E|if E then B elseif E then B else B end|\
    for N = E, E do B end|for N = E, E, E do B end|for N, N in E, E do B end|function N.f:m(N, ...) B end|\
    local function N(...) B return N(E) end|do goto L do B end ::L:: end|do ::L:: do B end if E then goto L end end";
const EXPRESSIONS: &str = "(E)|E + E|E - E * E|E // E % E|E ^ E|E / E|E .. E|E & E ~ E|E << E >> E|E == E|E ~= E|E < E|E >= E|\
    E and E|E or E|not E|- E|#E|~E|N.x.y|N[ E ]|N(E)(E)|N:m 's'|{E, x = E; [ E ] = E, E}|function(N, ...) B return E, E end";
const ATOMS: &str = "N|N|N|k|...|nil|true|false|0|7|0x7fffffffffffffff|0.5|1e308|''|'s\\0'|[[longer than any short string may ever be here]]";

fn expand(form: &str, depth: u32, random: &mut Xoshiro256, text: &mut String) {
    for symbol in form.chars() {
        let (forms, count) = match symbol {
            'N' => ("a|b|c|d|_G", 1),
            'E' if depth == 0 || random.up_to(1) == 0 => (ATOMS, 1),
            'E' => (EXPRESSIONS, 1),
            'B' => (STATEMENTS, random.up_to(depth.into())),
            'L' => {
                text.push_str(&format!("label{depth}"));
                continue;
            }
            _ => {
                text.push(symbol);
                continue;
            }
        };
        let forms: Vec<_> = forms.split('|').collect();
        for _ in 0..count {
            expand(forms[random.up_to(forms.len() as u64 - 1) as usize], depth.saturating_sub(1), random, text);
            text.push_str(if symbol == 'B' { [";", ";\n", ";\n\n"][random.up_to(2) as usize] } else { "" });
        }
    }
}

fn family(function: &Arc<Prototype>) -> Vec<Arc<Prototype>> {
    std::iter::once(function.clone()).chain(function.children.iter().flat_map(family)).collect()
}

#[test]
fn a_dump_and_a_load_give_the_same_function() {
    let (mut random, mut functions) = (Xoshiro256::new(11, 12), 0);
    for _ in 0..500 {
        let mut text = String::new();
        expand("B B", 4, &mut random, &mut text);
        for (function, strip) in family(&compiled(&text)).iter().flat_map(|it| [(it, false), (it, true)]) {
            let chunk = dump(function, strip);
            let copy = load(&chunk, b"=copy").unwrap_or_else(|error| panic!("{error}: {text}"));
            assert_eq!((verify(&copy), dump(&copy, strip)), (Ok(()), chunk), "{text}");
            let (originals, copies) = (family(function), family(&copy));
            assert_eq!(originals.len(), copies.len(), "{text}");
            for (original, copy) in originals.iter().zip(&copies) {
                let parts = |it: &Prototype| {
                    let names: Vec<_> =
                        it.locals.iter().map(|local| local.name.as_deref().map(<[u8]>::to_vec)).collect();
                    let constants = format!("{:?}", it.constants);
                    let shape = (it.parameters, it.is_vararg, it.upvalues.len(), it.first_line);
                    (it.code.clone(), constants, shape, (!strip).then(|| (it.lines.clone(), names)))
                };
                assert_eq!(parts(original), parts(copy), "{text}");
            }
            functions += 1;
        }
    }
    assert!(functions > 2000, "only {functions} functions");
}
