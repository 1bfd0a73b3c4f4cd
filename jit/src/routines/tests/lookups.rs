use perilune_vm::heap::Gc;
use perilune_vm::object::{Kind, LuaStr, ShapeId, Slot, Table, Tag, Value};

use super::Bench;
use crate::helpers::NIL_SLOT;
use crate::layout;
use crate::masm::MacroAssembler;
use crate::routines::lookups::{
    find, find_entry, find_field, find_hashed, find_inherited, find_own_or_inherited, find_string,
};
use crate::routines::stubs::Stub;
use crate::target::{S0, S1, S2};

const NAMES: usize = 12;

fn address(slot: Option<&Slot>) -> u64 {
    slot.map_or(NIL_SLOT.as_ptr() as u64, |slot| std::ptr::from_ref(slot) as u64)
}

fn name(index: usize) -> String {
    format!("name{index}")
}

impl Bench {
    fn short_string(&mut self) -> Gc<LuaStr> {
        self.context.objects.string(name(self.random.usize(..NAMES)))
    }

    /// A key of any kind, from few enough that a table often has it. Some have the payload of a key with another tag.
    fn key(&mut self) -> Value {
        let small = self.random.i64(-2..14);
        match self.random.u8(..12) {
            0 => self.random.bool().into(),
            1 => (small as f64 / 2.0).into(),
            2 => (small << 40).into(),
            3 => Value::light_userdata(small as usize),
            4 => (self.short_string().address() as i64).into(),
            5 => self.context.objects.string(format!("{small:>60}")).into(),
            6 => [self.context.objects.globals(), self.context.objects.registry()][self.random.usize(..2)].into(),
            7 | 8 => self.short_string().into(),
            _ => small.into(),
        }
    }

    /// A table with some fields, items and other keys, of which a few have been removed.
    fn table(&mut self, most_other_keys: usize) -> Gc<Table> {
        let table = self.context.objects.new_table(0, 0);
        let value = |bench: &mut Self| if bench.random.u8(..5) == 0 { Value::NIL } else { Value::from(true) };
        for _ in 0..self.random.usize(..5) {
            let (name, value) = (name(self.random.usize(..NAMES)), value(self));
            self.context.set_named(table, &name, value).unwrap();
        }
        (1..self.random.i64(0..10)).for_each(|key| self.context.set_integer(table, key, key.into()).unwrap());
        for _ in 0..self.random.usize(..=most_other_keys) {
            let (key, value) = (self.key(), value(self));
            self.context.set(table, key, value).unwrap();
        }
        table
    }

    /// A table at the start of a chain of `__index` tables, which may end in something else.
    fn chain(&mut self) -> Gc<Table> {
        let mut index = if self.random.u8(..4) == 0 { self.short_string().into() } else { Value::NIL };
        for _ in 0..self.random.i32(1..layout::MAX_QUICK_CHAIN + 3) {
            let (table, metatable) = (self.table(4), self.context.objects.new_table(0, 0));
            self.context.set_named(metatable, "__index", index).unwrap();
            self.context.objects.set_metatable(table.into(), Some(metatable));
            index = table.into();
        }
        index.as_table().unwrap()
    }

    /// What a stub answers with no help from the vm.
    fn ask(&mut self, stub: Stub, table: Gc<Table>, key: Value) -> u64 {
        self.run([table.address() as u64, key.bits(), key.tag() as u64], |asm, args, output| {
            [S0, S1, S2].into_iter().zip(args).for_each(|(register, arg)| asm.load(register, arg));
            asm.call(stub.into());
            output.set(asm, S0);
        })
    }
}

#[test]
fn every_kind_of_key_is_found_where_the_vm_finds_it() {
    let mut bench = Bench::new();
    for round in 0..200 {
        let table = bench.table([0, 6, 60][round % 3]);
        for index in 0..20 {
            let key = if index == 0 { Value::NIL } else { bench.key() };
            let args = [table.address() as u64, key.tag() as u64, key.bits()];
            // The routine goes first, so that it sometimes finds the cache cold.
            let is_string = key.tag() == Tag::String && bench.random.bool();
            let found = bench.run(args, if is_string { [find_string, find_field][index % 2] } else { find });
            // SAFETY: the routine gives the address of a slot.
            let read = || unsafe { &*(found as *const Slot) }.get();
            let value = read();
            assert_eq!(found, address(bench.context.objects.find(&table, key)), "a {:?}", key.tag());
            assert!(value.is_identical(read()));

            let is_item = key.as_integer().is_some_and(|key| (0..=table.array().len() as i64).contains(&key));
            if matches!(key.tag(), Tag::Integer | Tag::Table | Tag::LightUserdata) && !is_item {
                let hashed = bench.run(args, |asm, [table, _, payload], output| {
                    find_hashed(asm, [table, key.tag().into(), payload], output.result.unwrap())
                });
                assert_eq!(hashed, found, "a {:?}", key.tag());
            }

            let is_refused = match key.kind() {
                Kind::String(string) => !string.is_short(),
                _ => matches!(key.tag(), Tag::Nil | Tag::False | Tag::True | Tag::Float),
            };
            // That fills the cache, unless the key was found in place.
            bench.run(args, find);
            assert_eq!(bench.ask(Stub::Find, table, key), if is_refused { 0 } else { found }, "a {:?}", key.tag());
        }
    }
}

#[test]
fn a_dictionary_has_a_short_string_where_the_vm_finds_it() {
    let mut bench = Bench::new();
    for round in 0..100 {
        let table = bench.context.objects.new_dictionary(0);
        for _ in 0..round % 50 {
            let key = bench.key();
            bench.context.set(table, key, key).unwrap();
        }
        assert!(table.shape() == ShapeId::DICTIONARY);
        for _ in 0..10 {
            let (key, part) = (bench.short_string(), table.hash().map_or(0, Gc::address));
            let args = [part as u64, key.address() as u64, key.short_hash().into()];
            let found = bench.run(args, |asm, args, output| find_entry(asm, args, output.result.unwrap()));
            assert_eq!(found, address(bench.context.objects.find(&table, key.into())));
        }
    }
}

#[test]
fn an_inherited_field_is_found_as_far_along_the_chain_as_the_vm_looks() {
    let (mut bench, mut questions, mut answers) = (Bench::new(), 0, 0);
    for _ in 0..150 {
        let table = bench.chain();
        for _ in 0..10 {
            let key = bench.short_string();
            let args @ [table_bits, key_bits, _] =
                [table.address() as u64, key.address() as u64, key.short_hash().into()];
            let cold = bench.run([table_bits, key_bits], find_inherited);
            let expected = bench.context.objects.find_inherited(table, key).map_or(0, address);
            assert_eq!((cold, bench.run(args, find_own_or_inherited)), (expected, expected));
            // Two tables of a chain may evict each other from the cache, and then the stub refuses.
            let answer = bench.ask(Stub::FindInherited, table, key.into());
            assert!(answer == expected || answer == 0);
            questions += usize::from(expected != 0);
            answers += usize::from(answer != 0);
        }
    }
    assert!(answers > questions * 3 / 4 && questions > 500, "the stub answered {answers} of {questions}");
}
