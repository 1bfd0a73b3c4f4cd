//! Values that Rust code keeps alive.

use super::Context;
use crate::object::Value;

/// A place among the [`Roots`]. Its holder releases it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root(u32);

/// Values that the collector starts from.
#[derive(Default)]
pub struct Roots {
    pub(crate) values: Vec<Value>,
    free: Vec<Root>,
}

impl Roots {
    #[inline]
    pub fn add(&mut self, value: Value) -> Root {
        if let Some(root) = self.free.pop() {
            self.set(root, value);
            return root;
        }
        self.values.push(value);
        Root(self.values.len() as u32 - 1)
    }

    #[inline]
    pub fn get(&self, root: Root) -> Value {
        self.values[root.0 as usize]
    }

    #[inline]
    pub fn set(&mut self, root: Root, value: Value) {
        self.values[root.0 as usize] = value;
    }

    /// Lets go of a value, and gives it.
    #[inline]
    pub fn release(&mut self, root: Root) -> Value {
        self.free.push(root);
        std::mem::replace(&mut self.values[root.0 as usize], Value::NIL)
    }
}

impl Context {
    /// Keeps `value` alive while `action` runs.
    #[cold]
    pub(crate) fn keeping<T>(&mut self, value: Value, action: impl FnOnce(&mut Self) -> T) -> T {
        let root = self.roots.add(value);
        let outcome = action(self);
        self.roots.release(root);
        outcome
    }
}
