//! Making userdata and native functions, and counting the Rust data that they own.

use super::Objects;
use crate::heap::Gc;
use crate::object::{
    Foreign, NativeClosure, NativeFn, Owned, PAYLOAD_ALIGNMENT, Slot, Table, Tail, Userdata, Value, payload_offset,
};

/// What stands for the data of an object that is listed among the owners, but has none.
struct Nothing;

impl Foreign for Nothing {}

impl Objects {
    /// The object that `make` gives, followed by a payload and by `values`.
    #[inline(always)]
    fn allocate_with_tail<T, P>(
        &mut self,
        make: impl FnOnce(Tail) -> T,
        payload: P,
        values: impl ExactSizeIterator<Item = Value>,
    ) -> Gc<T> {
        assert!(align_of::<P>() <= PAYLOAD_ALIGNMENT);
        let tail = Tail::new(size_of::<P>(), values.len());
        let slots_offset = payload_offset::<T>() + tail.payload_bytes();
        let cell = self.allocate(slots_offset + values.len() * size_of::<Slot>());
        // SAFETY: the cell is fresh, and has room for the three parts.
        unsafe {
            cell.add(payload_offset::<T>()).cast().write(payload);
            for (index, value) in values.enumerate() {
                cell.add(slots_offset).cast::<Slot>().add(index).write(Slot::new(value));
            }
            Gc::emplace(cell, make(tail))
        }
    }

    /// Gives data to an object that has never had any.
    #[inline]
    fn adopt_data(&mut self, owner: Value, owned: &Owned, data: Box<dyn Foreign>) {
        owned.charged.set(size_of_val(&*data));
        // SAFETY: there is no data to borrow.
        unsafe { owned.data.get().write(Some(data)) };
        self.charge(owned.charged.get());
        self.lists.owners.push_back(owner);
    }

    /// A native function with upvalues and, perhaps, Rust data.
    pub fn new_native(
        &mut self,
        function: NativeFn,
        values: &[Value],
        data: Option<Box<dyn Foreign>>,
    ) -> Gc<NativeClosure> {
        self.new_native_with(function, 0, (), values, data)
    }

    /// [`Objects::new_native`] with a direct entry, and with a payload that is never dropped.
    #[inline(always)]
    pub(crate) fn new_native_with<P>(
        &mut self,
        function: NativeFn,
        entry: usize,
        payload: P,
        values: &[Value],
        data: Option<Box<dyn Foreign>>,
    ) -> Gc<NativeClosure> {
        let make = |tail| NativeClosure::new(tail, function, entry);
        let native = self.allocate_with_tail(make, payload, values.iter().copied());
        if let Some(data) = data {
            self.adopt_data(native.into(), &native.owned, data);
        }
        native
    }

    /// A userdata with no metatable and with `count` user values, all nil.
    pub fn new_userdata(&mut self, data: Box<dyn Foreign>, count: u16) -> Gc<Userdata> {
        self.new_userdata_with((), Some(data), None, count)
    }

    /// [`Objects::new_userdata`] with a payload that is never dropped, and with a metatable.
    #[inline(always)]
    pub fn new_userdata_with<P>(
        &mut self,
        payload: P,
        data: Option<Box<dyn Foreign>>,
        metatable: Option<Gc<Table>>,
        count: u16,
    ) -> Gc<Userdata> {
        let make = |tail| Userdata::new(tail, metatable);
        let userdata = self.allocate_with_tail(make, payload, std::iter::repeat_n(Value::NIL, count.into()));
        if let Some(data) = data {
            self.adopt_data(userdata.into(), &userdata.owned, data);
        }
        if metatable.is_some() && self.classify_userdata(userdata) {
            self.register_if_finalizable(userdata.into());
        }
        userdata
    }

    /// Tells the collector how many bytes a userdata's data holds in all.
    pub fn set_userdata_size(&mut self, userdata: Gc<Userdata>, bytes: usize) {
        if userdata.owned.get().is_none() {
            self.adopt_data(userdata.into(), &userdata.owned, Box::new(Nothing));
        }
        let before = userdata.owned.charged.replace(bytes);
        self.heap.refund(before.saturating_sub(bytes));
        self.charge(bytes.saturating_sub(before));
    }

    /// Takes the data out of a userdata, which stays fit to be scanned.
    ///
    /// # Safety
    /// Nothing borrows the data through the userdata, now or later.
    pub unsafe fn take_data(&mut self, userdata: Gc<Userdata>) -> Option<Box<dyn Foreign>> {
        // SAFETY: as the caller promises.
        unsafe { self.take_owned(&userdata.owned) }
    }

    /// # Safety
    /// As for [`Objects::take_data`].
    #[inline]
    pub(crate) unsafe fn take_owned(&mut self, owned: &Owned) -> Option<Box<dyn Foreign>> {
        self.heap.refund(owned.charged.take());
        // SAFETY: as the caller promises.
        unsafe { (*owned.data.get()).as_mut() }.map(|data| std::mem::replace(data, Box::new(Nothing)))
    }
}
