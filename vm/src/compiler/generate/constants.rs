//! The constants of the functions that are being compiled, each literal once in a function.

use foldhash::HashMap;

use crate::bytecode::{Constant, Routine};
use crate::syntax::{Literal, Symbol, Symbols};

/// So many of a function's first constants are found by looking at each, which is quicker than hashing.
const UNHASHED: usize = 8;

/// The constants of the open functions lie end to end, innermost last.
#[derive(Default)]
pub(super) struct Constants {
    entries: Vec<Entry>,
    /// Where those of the innermost function start.
    first: u32,
    /// The newest entry of each literal, counting from 1, or 0. Strings are the most frequent, and go by symbol.
    strings: Vec<u32>,
    others: HashMap<Key, u32>,
}

struct Entry {
    key: Key,
    /// The entry that an enclosing function has for the same literal.
    shadowed: u32,
}

/// Keeps `1` apart from `1.0`, and `0.0` from `-0.0`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(u64),
    String(Symbol),
    Routine(Routine),
}

impl Constants {
    /// Readies it for a tree with these symbols.
    pub fn reset(&mut self, symbols: &Symbols) {
        self.entries.clear();
        self.first = 0;
        self.strings.clear();
        self.strings.resize(symbols.count(), 0);
        self.others.clear();
    }

    /// Gives the mark that [`Constants::finish_function`] takes.
    pub fn start_function(&mut self) -> u32 {
        std::mem::replace(&mut self.first, self.entries.len() as u32)
    }

    /// The index of a literal among the constants of the innermost function.
    pub fn index_of(&mut self, literal: Literal) -> u32 {
        self.index_of_key(match literal {
            Literal::Nil => Key::Nil,
            Literal::Boolean(boolean) => Key::Boolean(boolean),
            Literal::Integer(integer) => Key::Integer(integer),
            Literal::Float(float) => Key::Float(float.to_bits()),
            Literal::String(symbol) => Key::String(symbol),
        })
    }

    /// The same for a routine.
    pub fn index_of_routine(&mut self, routine: Routine) -> u32 {
        self.index_of_key(Key::Routine(routine))
    }

    #[inline(always)]
    fn index_of_key(&mut self, key: Key) -> u32 {
        let newest = match key {
            Key::String(symbol) => &mut self.strings[symbol.index()],
            _ => {
                let own = &self.entries[self.first as usize..];
                if let Some(index) = own.iter().take(UNHASHED).position(|entry| entry.key == key) {
                    return index as u32;
                }
                if own.len() < UNHASHED { &mut 0 } else { self.others.entry(key).or_default() }
            }
        };
        if *newest <= self.first {
            self.entries.push(Entry { key, shadowed: *newest });
            *newest = self.entries.len() as u32;
        }
        *newest - self.first - 1
    }

    pub fn finish_function(&mut self, mark: u32, symbols: &Symbols) -> Box<[Constant]> {
        let entries = self.entries.drain(std::mem::replace(&mut self.first, mark) as usize..);
        let constants = entries.enumerate().map(|(index, Entry { key, shadowed })| {
            match key {
                Key::String(symbol) => self.strings[symbol.index()] = shadowed,
                _ if index < UNHASHED => {}
                _ if shadowed == 0 => _ = self.others.remove(&key),
                _ => _ = self.others.insert(key, shadowed),
            }
            match key {
                Key::Nil => Constant::Nil,
                Key::Boolean(boolean) => Constant::Boolean(boolean),
                Key::Integer(integer) => Constant::Integer(integer),
                Key::Float(bits) => Constant::Float(f64::from_bits(bits)),
                Key::String(symbol) => Constant::String(symbols[symbol].clone()),
                Key::Routine(routine) => Constant::Routine(routine),
            }
        });
        constants.collect()
    }
}
