//! Where a userdata's value lives, and the count of its borrows.
//!
//! An [`Instance`] is the payload of its userdata. A small value that needs no `Drop` follows it in the same cell, and so costs no
//! other allocation and dies for free. Any other value is the userdata's boxed data, or belongs to a scope.
//!
//! An instance is touched only under its runtime's lock.

use std::any::{Any, TypeId};
use std::cell::{Cell, UnsafeCell};
use std::mem::needs_drop;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use perilune_vm::heap::Gc;
use perilune_vm::object::{Borrowable, Foreign, PAYLOAD_ALIGNMENT, Table, Userdata};

use crate::state::{Guarded, Raw, Session};
use crate::{AnyUserData, Error, Lua, Result, Value};

/// The count of a value that is mutably borrowed, and of one that has gone.
const EXCLUSIVE: isize = -1;
const GONE: isize = -2;
/// The largest value that lies in its userdata's cell.
const MAX_INLINE: usize = 128;

/// Stands for one Rust type, which need not be `'static`. No two types in a process have the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TypeKey(pub(super) u64);

impl TypeKey {
    pub(super) fn unique() -> Self {
        Self(serial_number())
    }
}

/// A positive number that no other call gives.
pub(super) fn serial_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// What the userdata of a type are made with.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    pub(super) key: TypeKey,
    pub(super) metatable: Gc<Table>,
}

/// Turns a userdata into plain Lua data.
pub(crate) type Flatten = fn(&AnyUserData, &Lua) -> Result<Value>;

/// How the values of one type are held.
struct Storage {
    /// `None` for a type that is not `'static`.
    type_id: Option<TypeId>,
    is_scoped: bool,
    /// The count while nothing borrows the value. A shared reference counts as a borrow of its own.
    at_rest: isize,
    /// Drops the value, once the instance has given it up.
    destroy: unsafe fn(&Session, Gc<Userdata>, NonNull<()>),
}

/// What a scope lends.
pub(crate) struct Lent(&'static Storage, NonNull<()>);

impl Lent {
    pub(crate) fn shared<T: 'static>(value: &T) -> Self {
        Self(&const { Self::storage(Some(TypeId::of::<T>()), 1, |_, _, _| {}) }, NonNull::from(value).cast())
    }

    pub(crate) fn exclusive<T: 'static>(value: &mut T) -> Self {
        Self(&const { Self::storage(Some(TypeId::of::<T>()), 0, |_, _, _| {}) }, NonNull::from(value).cast())
    }

    pub(crate) fn owned<T>(value: T) -> Self {
        unsafe fn destroy<T>(_: &Session, _: Gc<Userdata>, value: NonNull<()>) {
            // SAFETY: it came from a box, below.
            drop(unsafe { Box::from_raw(value.cast::<T>().as_ptr()) });
        }
        Self(&const { Self::storage(None, 0, destroy::<T>) }, NonNull::from(Box::leak(Box::new(value))).cast())
    }

    const fn storage(
        type_id: Option<TypeId>,
        at_rest: isize,
        destroy: unsafe fn(&Session, Gc<Userdata>, NonNull<()>),
    ) -> Storage {
        Storage { type_id, is_scoped: true, at_rest, destroy }
    }
}

/// See the module.
#[repr(C)]
pub(crate) struct Instance {
    head: Borrowable,
    storage: &'static Storage,
    pub(crate) flatten: Option<Flatten>,
}

#[repr(C)]
struct Inline<T>(Instance, UnsafeCell<T>);

type Boxed<T> = Guarded<UnsafeCell<T>>;

const fn is_inline<T>() -> bool {
    !needs_drop::<T>() && size_of::<T>() <= MAX_INLINE && align_of::<T>() <= PAYLOAD_ALIGNMENT
}

/// # Safety
/// The userdata owned a `T` at `value`, and its instance has just given that up.
unsafe fn move_out<T: 'static>(session: &Session, userdata: Gc<Userdata>, value: NonNull<()>) -> T {
    // SAFETY: as the caller promises.
    let data: Option<Box<dyn Any>> =
        session.with(|context| unsafe { context.objects.take_data(userdata) }).map(|it| it as _);
    match data.and_then(|data| data.downcast::<Boxed<T>>().ok()) {
        Some(boxed) => boxed.into_data().into_inner(),
        // SAFETY: a value that is not boxed lies in the cell.
        None => unsafe { value.cast().read() },
    }
}

/// A borrow, which ends when this is dropped.
pub(super) struct Loan<'a> {
    instance: &'a Instance,
    is_exclusive: bool,
}

impl Loan<'_> {
    #[inline(always)]
    pub(super) fn value<T>(&self) -> NonNull<T> {
        self.instance.head.value.get().cast()
    }
}

impl Drop for Loan<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let borrows = &self.instance.head.borrows;
        borrows.set(if self.is_exclusive { 0 } else { borrows.get() - 1 });
    }
}

impl Instance {
    #[inline(always)]
    fn new(key: TypeKey, storage: &'static Storage, value: NonNull<()>, flatten: Option<Flatten>) -> Self {
        let head = Borrowable { key: key.0, borrows: Cell::new(storage.at_rest), value: Cell::new(value) };
        Self { head, storage, flatten }
    }

    /// A userdata that owns its value. It is not rooted.
    ///
    /// # Safety
    /// The identity is that of `T`, or its key is that of no type.
    #[inline(always)]
    pub(super) unsafe fn owning<T: 'static>(
        session: &Session,
        identity: Identity,
        value: T,
        flatten: Option<Flatten>,
    ) -> Gc<Userdata> {
        unsafe fn destroy<T: 'static>(session: &Session, userdata: Gc<Userdata>, value: NonNull<()>) {
            // SAFETY: only `owning` makes instances with this function.
            drop(unsafe { move_out::<T>(session, userdata, value) });
        }
        let storage = &const {
            Storage { type_id: Some(TypeId::of::<T>()), is_scoped: false, at_rest: 0, destroy: destroy::<T> }
        };
        let instance = Self::new(identity.key, storage, NonNull::dangling(), flatten);
        // SAFETY: each branch reads what it has just stored.
        unsafe {
            let (userdata, value) = if const { is_inline::<T>() } {
                let userdata = Self::allocate(session, identity, Inline(instance, value.into()), None);
                (userdata, (*userdata.payload::<Inline<T>>()).1.get())
            } else {
                let data = Box::new(Boxed::<T>::new(session, value.into()));
                let userdata = Self::allocate(session, identity, instance, Some(data));
                (userdata, userdata.data_unchecked::<Boxed<T>>().data().get())
            };
            (*userdata.payload::<Self>()).head.value.set(NonNull::new_unchecked(value).cast());
            userdata
        }
    }

    /// A userdata for what a scope lends. It is not rooted.
    ///
    /// # Safety
    /// The identity is that of the value's type. [`Instance::destroy`] is called before anything that the value borrows ends, and
    /// the runtime stays locked until then.
    #[inline]
    pub(crate) unsafe fn lending(session: &Session, identity: Identity, Lent(storage, value): Lent) -> Gc<Userdata> {
        Self::allocate(session, identity, Self::new(identity.key, storage, value, None), None)
    }

    /// It has one user value.
    #[inline(always)]
    fn allocate<P>(session: &Session, identity: Identity, payload: P, data: Option<Box<dyn Foreign>>) -> Gc<Userdata> {
        let userdata =
            session.with(|context| context.objects.new_userdata_with(payload, data, Some(identity.metatable), 1));
        userdata.kind().set(Borrowable::KIND);
        userdata
    }

    #[inline(always)]
    pub(crate) fn is_in(value: Raw) -> bool {
        value.as_userdata().is_some_and(|userdata| userdata.kind().get() == Borrowable::KIND)
    }

    /// The instance of a userdata.
    ///
    /// # Safety
    /// The runtime is locked and open, and the value stays rooted, for `'a`.
    #[inline(always)]
    pub(super) unsafe fn of<'a>(value: Raw) -> Option<&'a Self> {
        // SAFETY: only `allocate` sets the mark, and the caller keeps the object.
        Self::is_in(value).then(|| unsafe { Self::of_unchecked(value) })
    }

    /// # Safety
    /// The value has had an instance, the runtime is locked, and the value stays rooted, for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn of_unchecked<'a>(value: Raw) -> &'a Self {
        // SAFETY: as the caller promises.
        unsafe { &*value.as_userdata().unwrap_unchecked().payload() }
    }

    #[inline(always)]
    pub(super) fn has_key(&self, key: TypeKey) -> bool {
        self.head.key == key.0
    }

    /// The type of the value, unless that is gone or is not `'static`.
    pub(super) fn value_type(&self) -> Option<TypeId> {
        self.storage.type_id.filter(|_| !self.is_gone())
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.head.borrows.get() == GONE
    }

    #[inline(always)]
    pub(super) fn is_borrowed(&self) -> bool {
        ![GONE, self.storage.at_rest].contains(&self.head.borrows.get())
    }

    /// Fails unless the value is a `T`.
    #[inline(always)]
    pub(super) fn expect<T: 'static>(&self) -> Result<()> {
        if self.storage.type_id == Some(TypeId::of::<T>()) {
            Ok(())
        } else {
            Err(self.refusal(Error::UserDataTypeMismatch))
        }
    }

    /// [`Instance::expect`], which also fails for a value that must not be reached after its scope.
    #[inline(always)]
    pub(super) fn expect_owned<T: 'static>(&self) -> Result<()> {
        self.expect::<T>()?;
        let error = if crate::LIKE_MLUA { || Error::UserDataTypeMismatch } else { || Error::UserDataScoped };
        if self.storage.is_scoped { Err(self.refusal(error())) } else { Ok(()) }
    }

    #[cold]
    fn refusal(&self, error: Error) -> Error {
        if self.is_gone() { Error::UserDataDestructed } else { error }
    }

    #[inline(always)]
    fn is_free_for(&self, is_exclusive: bool) -> bool {
        if is_exclusive { self.head.borrows.get() == 0 } else { self.head.borrows.get() >= 0 }
    }

    #[inline(always)]
    pub(super) fn lend(&self, session: &Session, is_exclusive: bool) -> Result<Loan<'_>> {
        if !self.is_free_for(is_exclusive) && !self.becomes_free_for(session, is_exclusive) {
            return Err(self.refusal(if is_exclusive {
                Error::UserDataBorrowMutError
            } else {
                Error::UserDataBorrowError
            }));
        }
        self.head.borrows.set(if is_exclusive { EXCLUSIVE } else { self.head.borrows.get() + 1 });
        Ok(Loan { instance: self, is_exclusive })
    }

    /// A borrow that another thread has ended is still counted, until someone looks.
    #[cold]
    fn becomes_free_for(&self, session: &Session, is_exclusive: bool) -> bool {
        session.release_dropped_pins();
        self.is_free_for(is_exclusive)
    }

    /// Ends a loan that was forgotten.
    #[inline(always)]
    pub(super) fn end_loan(&self) {
        drop(Loan { instance: self, is_exclusive: self.head.borrows.get() == EXCLUSIVE });
    }

    /// Gives up the value, unless it is borrowed.
    fn vacate(&self, session: &Session) -> Result<NonNull<()>> {
        session.release_dropped_pins();
        if self.head.borrows.get() != self.storage.at_rest {
            return Err(self.refusal(Error::UserDataBorrowMutError));
        }
        self.head.borrows.set(GONE);
        Ok(self.head.value.get())
    }

    /// Moves the value out of `userdata`, which is this instance's.
    pub(super) fn take<T: 'static>(&self, session: &Session, userdata: Gc<Userdata>) -> Result<T> {
        self.expect_owned::<T>()?;
        // SAFETY: the userdata owned a `T`.
        self.vacate(session).map(|value| unsafe { move_out(session, userdata, value) })
    }

    /// Drops the value of `userdata`, which is this instance's.
    pub(crate) fn destroy(&self, session: &Session, userdata: Gc<Userdata>) -> Result<()> {
        // SAFETY: the value has just been given up.
        self.vacate(session).map(|value| unsafe { (self.storage.destroy)(session, userdata, value) })
    }
}

/// Tells the collector that a userdata's value holds `bytes` outside the heap.
pub(super) fn charge(session: &Session, userdata: Gc<Userdata>, bytes: usize) {
    // The heap adds these up, so a wild figure must not overflow its count.
    const LARGEST: usize = usize::MAX >> (usize::BITS / 2 - 13);
    session.with(|context| context.objects.set_userdata_size(userdata, bytes.min(LARGEST)));
}
