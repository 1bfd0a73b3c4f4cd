//! Values that Rust code keeps alive.

use crate::object::Value;

/// A place among the [`Roots`]. Its holder releases it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root(u32);

impl Root {
    /// Its number among the places.
    pub fn number(self) -> u32 {
        self.0
    }
}

/// Values that the collector starts from.
#[derive(Default)]
pub struct Roots {
    values: Vec<Value>,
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

    /// Every place, with nil in those that are free.
    pub(crate) fn values(&self) -> &[Value] {
        &self.values
    }

    /// Lets go of a value, and gives it.
    #[inline]
    pub fn release(&mut self, root: Root) -> Value {
        self.free.push(root);
        std::mem::replace(&mut self.values[root.0 as usize], Value::NIL)
    }
}
