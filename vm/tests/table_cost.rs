//! A table's cost follows its live keys, whatever its history: in the places that it looks at, and in memory.

#![cfg(debug_assertions)]

use std::collections::VecDeque;

use perilune_vm::Runtime;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Table, Value, table_work};

/// The places that one operation may look at, on average. A history is thousands of times as long.
const WORK: usize = 70;
const PEAK: usize = 30_000;

/// Which live key a removal takes.
#[derive(Clone, Copy, Debug)]
enum Victim {
    Oldest,
    SecondOldest,
    Newest,
    Any,
}

#[derive(Clone, Copy, Debug)]
enum Keys {
    Rising(i64),
    Falling,
    Floats,
    Strings,
}

struct History {
    context: Runtime,
    table: Gc<Table>,
    keys: Keys,
    victim: Victim,
    live: VecDeque<i64>,
    made: i64,
    operations: usize,
}

impl History {
    fn new(keys: Keys, victim: Victim) -> Self {
        // SAFETY: the test roots what it keeps across a collection.
        let mut context = unsafe { Runtime::new() };
        let table = context.objects.new_table(0, 0);
        context.objects.roots.add(table.into());
        Self { context, table, keys, victim, live: VecDeque::new(), made: 0, operations: 0 }
    }

    fn store(&mut self, number: i64, value: Value) {
        let key = match self.keys {
            Keys::Rising(step) => (number * step).into(),
            Keys::Falling => (200_000 - number).into(),
            Keys::Floats => (number as f64 + 0.5).into(),
            Keys::Strings => self.context.objects.string(number.to_string()).into(),
        };
        self.context.objects.try_set(self.table, key, value).unwrap();
        self.operations += 1;
    }

    fn add(&mut self) {
        self.made += 1;
        self.store(self.made, Value::TRUE);
        self.live.push_back(self.made);
    }

    fn remove(&mut self) -> i64 {
        let number = match self.victim {
            Victim::Oldest => self.live.pop_front(),
            Victim::SecondOldest => self.live.remove(1),
            Victim::Newest => self.live.pop_back(),
            Victim::Any => self.live.swap_remove_back(self.context.stress.random(self.live.len() as u32) as usize),
        };
        self.store(number.unwrap(), Value::NIL);
        number.unwrap()
    }

    /// Traverses the first few keys, or all if they are few.
    fn look(&mut self) {
        let mut cursor = self.context.objects.begin_traversal(self.table);
        let count = std::iter::from_fn(|| self.context.objects.advance(self.table, &mut cursor)).take(8).count();
        assert_eq!(count, self.live.len().min(8));
        self.operations += count;
    }

    fn bytes(&mut self) -> usize {
        self.context.collector().collect_fully();
        self.context.run_finalizers();
        self.context.objects.heap.size()
    }
}

#[test]
fn cost_follows_the_live_keys() {
    let all_keys = [Keys::Rising(1), Keys::Rising(2), Keys::Rising(1000), Keys::Falling, Keys::Floats, Keys::Strings];
    let victims = [Victim::Oldest, Victim::SecondOldest, Victim::Newest, Victim::Any];
    for (keys, victim) in all_keys.into_iter().flat_map(|keys| victims.map(|victim| (keys, victim))) {
        for is_watched in [true, false] {
            let mut history = History::new(keys, victim);
            let (start, empty) = (table_work(), history.bytes());
            (0..PEAK).for_each(|_| history.add());
            while history.live.len() > 5 {
                history.remove();
                if is_watched {
                    history.look();
                }
            }
            // One key comes and goes, and then new ones do.
            let returning = history.remove();
            for _ in 0..PEAK / 4 {
                history.store(returning, Value::TRUE);
                history.store(returning, Value::NIL);
                history.look();
            }
            for _ in 0..PEAK / 4 {
                history.add();
                history.remove();
                history.look();
            }
            let case = format!("{keys:?}, {victim:?}, watched: {is_watched}");
            let work = (table_work() - start) / history.operations;
            assert!(work <= WORK, "{case}: {work} places for each operation");
            let bytes = history.bytes().saturating_sub(empty);
            assert!(bytes < 32 << 10, "{case}: {bytes} bytes");
        }
    }
}

#[test]
fn a_key_that_keeps_moving_to_the_array_part_leaves_no_long_chain() {
    let mut history = History::new(Keys::Strings, Victim::Any);
    (0..PEAK + PEAK / 4).for_each(|_| history.add());
    let (start, History { context, table, .. }) = (table_work(), &mut history);
    for _ in 0..PEAK {
        for (key, value) in [(2, Value::TRUE), (1, Value::TRUE), (2, Value::NIL), (1, Value::NIL)] {
            context.objects.try_set_integer(*table, key, value).unwrap();
        }
        assert_eq!(table.border(), 0);
    }
    assert!(table_work() - start < PEAK * WORK);
}
