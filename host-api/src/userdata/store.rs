//! Where a userdata's value lives, and the count of its borrows.
//!
//! A store is shared between its userdata and the borrows that the host holds, so a borrow stays good after the userdata
//! has been collected or its runtime has closed. A value that a scope lends is never borrowed in that way: only for the
//! length of a closure, which ends before the scope does.

use std::any::TypeId;
use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use perilune_vm::heap::Gc;
use perilune_vm::object::{Table, Userdata};

use crate::state::{Counter, Guarded, Handle, Raw, Ref, Session};
use crate::{AnyUserData, Error, Lua, Result, Value};

/// What marks a userdata's header when its data is an [`Instance`].
const IS_INSTANCE: u8 = 1;
/// The count of a value that is mutably borrowed.
const EXCLUSIVE: isize = -1;

/// Stands for one Rust type, which need not be `'static`. No two types in a process have the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TypeKey(u64);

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

pub(crate) enum Place<T> {
    Owned(T),
    Shared(NonNull<T>),
    Exclusive(NonNull<T>),
    Empty,
}

/// The place is touched only by whoever has registered a borrow.
pub(super) struct Store<T> {
    borrows: Counter,
    place: UnsafeCell<Place<T>>,
}

/// A borrow, which ends when this is dropped.
pub(super) struct Loan<'a, T> {
    borrows: &'a Counter,
    is_exclusive: bool,
    pub(super) value: NonNull<T>,
}

impl<T> Drop for Loan<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        end_borrow(self.borrows, self.is_exclusive);
    }
}

#[inline(always)]
pub(super) fn end_borrow(borrows: &Counter, is_exclusive: bool) {
    borrows.update(|count| Some(if is_exclusive { 0 } else { count - 1 }));
}

impl<T> Store<T> {
    #[inline(always)]
    fn begin(&self, is_exclusive: bool) -> Result<Loan<'_, T>> {
        if is_exclusive && !self.borrows.update(|count| (count == 0).then_some(EXCLUSIVE)) {
            return Err(Error::UserDataBorrowMutError);
        }
        if !is_exclusive && !self.borrows.update(|count| (0..isize::MAX).contains(&count).then(|| count + 1)) {
            return Err(Error::UserDataBorrowError);
        }
        Ok(Loan { borrows: &self.borrows, is_exclusive, value: NonNull::dangling() })
    }

    #[inline(always)]
    pub(super) fn share(&self) -> Result<Loan<'_, T>> {
        let mut loan = self.begin(false)?;
        // SAFETY: no mutable borrow exists.
        loan.value = match unsafe { &*self.place.get() } {
            Place::Owned(value) => value.into(),
            Place::Shared(value) | Place::Exclusive(value) => *value,
            Place::Empty => return Err(Error::UserDataDestructed),
        };
        Ok(loan)
    }

    #[inline(always)]
    pub(super) fn claim(&self) -> Result<Loan<'_, T>> {
        let mut loan = self.begin(true)?;
        // SAFETY: no other borrow exists.
        loan.value = match unsafe { &mut *self.place.get() } {
            Place::Owned(value) => value.into(),
            Place::Exclusive(value) => *value,
            Place::Shared(_) => return Err(Error::UserDataBorrowMutError),
            Place::Empty => return Err(Error::UserDataDestructed),
        };
        Ok(loan)
    }

    #[inline(always)]
    pub(super) fn with<R>(&self, action: impl FnOnce(&T) -> R) -> Result<R> {
        // SAFETY: the loan lasts as long as the reference.
        self.share().map(|loan| action(unsafe { loan.value.as_ref() }))
    }

    #[inline(always)]
    pub(super) fn with_mut<R>(&self, action: impl FnOnce(&mut T) -> R) -> Result<R> {
        // SAFETY: the loan is exclusive, and lasts as long as the reference.
        self.claim().map(|mut loan| action(unsafe { loan.value.as_mut() }))
    }

    fn vacate(&self) -> Result<Place<T>> {
        let _loan = self.begin(true)?;
        // SAFETY: no other borrow exists.
        Ok(unsafe { self.place.get().replace(Place::Empty) })
    }
}

/// A store of any type.
pub(crate) trait AnyStore {
    fn borrows(&self) -> &Counter;

    /// Whether the value has gone.
    fn is_empty(&self) -> bool;

    /// Drops the value, unless it is borrowed.
    fn destroy(&self) -> Result<()>;
}

impl<T> AnyStore for Store<T> {
    fn borrows(&self) -> &Counter {
        &self.borrows
    }

    fn is_empty(&self) -> bool {
        matches!(self.share(), Err(Error::UserDataDestructed))
    }

    fn destroy(&self) -> Result<()> {
        self.vacate().map(drop)
    }
}

/// Turns a userdata into plain Lua data.
pub(crate) type Flatten = fn(&AnyUserData, &Lua) -> Result<Value>;

/// The data of a host's userdata.
pub(crate) struct Instance {
    key: TypeKey,
    /// `None` for a type that is not `'static`.
    pub(super) type_id: Option<TypeId>,
    pub(super) is_scoped: bool,
    pub(crate) flatten: Option<Flatten>,
    pub(crate) store: Ref<dyn AnyStore>,
}

impl Instance {
    /// An instance that owns its value.
    pub(super) fn owning<T: 'static>(key: TypeKey, value: T) -> Self {
        // SAFETY: the value borrows nothing.
        Self { is_scoped: false, ..unsafe { Self::scoped(key, Some(TypeId::of::<T>()), Place::Owned(value)) } }
    }

    /// # Safety
    /// `key` and `type_id` are those of `T`. The store is destroyed before anything that `place` borrows ends, and the
    /// runtime stays locked until then.
    pub(crate) unsafe fn scoped<'a, T: 'a>(key: TypeKey, type_id: Option<TypeId>, place: Place<T>) -> Self {
        let store: Ref<dyn AnyStore + 'a> = Ref::new(Store { borrows: Counter::default(), place: place.into() });
        // SAFETY: only the lifetime changes, and an empty store holds nothing of `T`.
        let store = unsafe { std::mem::transmute::<Ref<dyn AnyStore + 'a>, Ref<dyn AnyStore>>(store) };
        Self { key, type_id, is_scoped: true, flatten: None, store }
    }

    /// Makes a userdata of it, with one user value.
    pub(crate) fn into_userdata(self, session: &Session, metatable: Gc<Table>, bytes: usize) -> AnyUserData {
        let data = Box::new(Guarded::new(session, self));
        let userdata = session.with(|context| context.objects.new_userdata(data, 1));
        userdata.kind().set(IS_INSTANCE);
        session.with(|context| context.objects.set_metatable(userdata.into(), Some(metatable)));
        charge(session, userdata, bytes);
        AnyUserData(Handle::new(session, userdata.into()))
    }

    /// The instance of a userdata.
    ///
    /// # Safety
    /// The runtime is locked and open, and the value stays rooted, for `'a`.
    #[inline(always)]
    pub(super) unsafe fn of<'a>(value: Raw) -> Option<&'a Self> {
        let userdata = value.as_userdata().filter(|userdata| userdata.kind().get() == IS_INSTANCE)?;
        // SAFETY: only `into_userdata` sets the mark, and the caller keeps the object.
        Some(unsafe { &*std::ptr::from_ref(userdata.data_unchecked::<Guarded<Self>>().data()) })
    }

    /// The store, if the instance has this key.
    ///
    /// # Safety
    /// `key` is that of `T`.
    #[inline(always)]
    pub(super) unsafe fn store_with_key<T>(&self, key: TypeKey) -> Option<&Store<T>> {
        // SAFETY: one key stands for one type.
        (self.key == key).then(|| unsafe { &*Ref::as_ptr(&self.store).cast() })
    }

    /// The store, if it is that of a `T`.
    #[inline]
    pub(super) fn store_of<T: 'static>(&self) -> Result<&Store<T>> {
        let key = Some(self.key).filter(|_| self.type_id == Some(TypeId::of::<T>()));
        // SAFETY: the instance is a `T`, so its key is that of `T`.
        key.and_then(|key| unsafe { self.store_with_key(key) }).ok_or_else(|| self.mismatch())
    }

    #[cold]
    fn mismatch(&self) -> Error {
        if self.store.is_empty() { Error::UserDataDestructed } else { Error::UserDataTypeMismatch }
    }

    /// Moves the value out of `store`, which is this instance's.
    pub(super) fn take<T>(&self, store: &Store<T>) -> Result<T> {
        self.refuse_scoped(store)?;
        if let Place::Owned(value) = store.vacate()? { Ok(value) } else { Err(Error::UserDataDestructed) }
    }

    /// Fails for a value that must not be reached after its scope.
    #[inline]
    pub(super) fn refuse_scoped<T>(&self, store: &Store<T>) -> Result<()> {
        let refusal = || if crate::LIKE_MLUA { Error::UserDataTypeMismatch } else { Error::UserDataScoped };
        if self.is_scoped { store.share().and(Err(refusal())) } else { Ok(()) }
    }
}

/// Tells the collector that a userdata's value holds `bytes` in all.
pub(super) fn charge(session: &Session, userdata: Gc<Userdata>, bytes: usize) {
    // The heap adds these up, so a wild figure must not overflow its count.
    const LARGEST: usize = usize::MAX >> (usize::BITS / 2 - 13);
    session.with(|context| {
        context.objects.set_userdata_size(userdata, size_of::<Guarded<Instance>>() + bytes.min(LARGEST))
    });
}
