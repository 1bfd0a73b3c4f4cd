//! What the `send` feature changes: the reference count, the lock, and the bounds on what a runtime may hold.

#[cfg(feature = "send")]
mod chosen {
    use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
    use perilune_vm::platform::LastThread;

    pub(crate) type Ref<T> = std::sync::Arc<T>;

    #[derive(Default)]
    pub(crate) struct Lock(ReentrantMutex<LastThread>);
    pub(crate) type Locked<'a> = ReentrantMutexGuard<'a, LastThread>;

    impl Lock {
        #[inline(always)]
        pub(crate) fn lock(&self) -> Locked<'_> {
            let locked = self.0.lock();
            locked.take_over();
            locked
        }

        pub(crate) fn try_lock(&self) -> Option<Locked<'_>> {
            self.0.try_lock().inspect(|locked| locked.take_over())
        }
    }

    /// `Send` under the `send` feature, and no bound otherwise.
    pub trait MaybeSend: Send {}
    impl<T: Send + ?Sized> MaybeSend for T {}

    /// `Sync` under the `send` feature, and no bound otherwise.
    pub trait MaybeSync: Sync {}
    impl<T: Sync + ?Sized> MaybeSync for T {}
}

#[cfg(not(feature = "send"))]
mod chosen {
    pub(crate) type Ref<T> = std::rc::Rc<T>;

    /// Nothing that reaches the runtime can leave its thread, so there is nothing to lock.
    #[derive(Default)]
    pub(crate) struct Lock(());
    pub(crate) struct Locked<'a>(std::marker::PhantomData<&'a Lock>);

    impl Lock {
        #[inline(always)]
        pub(crate) fn lock(&self) -> Locked<'_> {
            Locked(std::marker::PhantomData)
        }

        #[inline(always)]
        pub(crate) fn try_lock(&self) -> Option<Locked<'_>> {
            Some(self.lock())
        }
    }

    /// `Send` under the `send` feature, and no bound otherwise.
    pub trait MaybeSend {}
    impl<T: ?Sized> MaybeSend for T {}

    /// `Sync` under the `send` feature, and no bound otherwise.
    pub trait MaybeSync {}
    impl<T: ?Sized> MaybeSync for T {}
}

pub(crate) use chosen::{Lock, Locked, Ref};
pub use chosen::{MaybeSend, MaybeSync};
