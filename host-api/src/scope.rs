//! Lending borrowed data to scripts.
//!
//! The lifetimes of what a scope lends are erased, and the scope takes it all back as it ends, by a panic too. Nothing can
//! be in use then: each use is a call that began inside the scope, on the thread that holds the lock throughout.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;

use crate::boundary::{Outcome, exclusive};
use crate::convert::arguments;
use crate::state::{Handle, Session};
use crate::userdata::{Identity, Instance, Lent};
use crate::{AnyUserData, Error, FromLuaMulti, Function, IntoLuaMulti, Lua, Result, UserData, UserDataRegistry};

/// Makes functions and userdata that may borrow, and need not be `Send`. See [`Lua::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    session: &'scope Session,
    /// `None` once the scope is ending.
    endings: &'scope Endings,
    invariant: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

type Endings = RefCell<Option<Vec<Ending>>>;

/// Runs as it is dropped, so that a panic in one does not skip the others.
enum Ending {
    Userdata(AnyUserData),
    Body(Rc<dyn LentBody>),
    Action(Option<Box<dyn FnOnce()>>),
}

impl Drop for Ending {
    fn drop(&mut self) {
        match self {
            Self::Userdata(userdata) => {
                // SAFETY: it was made with an instance, and the scope holds the lock.
                let (session, instance) =
                    (userdata.0.lua().inspect(), unsafe { Instance::of_unchecked(userdata.0.raw()) });
                if !instance.is_gone() {
                    instance.destroy(&session, userdata.object()).expect("no borrow outlasts the scope");
                }
            }
            Self::Body(body) => body.take_back(),
            Self::Action(action) => action.take().into_iter().for_each(|action| action()),
        }
    }
}

/// The body of a function, until its scope ends.
trait LentBody {
    fn run(&self, session: &Session) -> Outcome;

    fn take_back(&self);
}

impl<F: Fn(&Session) -> Outcome> LentBody for RefCell<Option<F>> {
    fn run(&self, session: &Session) -> Outcome {
        self.borrow().as_ref().ok_or_else(|| Error::CallbackDestructed)?(session)
    }

    fn take_back(&self) {
        drop(self.take());
    }
}

impl Lua {
    /// Runs `body` with a [`Scope`]. What that makes can borrow from outside, and is an error to use once `body` has returned.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// let mut total = 0;
    /// lua.scope(|scope| {
    ///     let add = scope.create_function_mut(|_, amount: i64| Ok(total += amount))?;
    ///     lua.load("local add = ...; add(40); add(2)").call::<()>(add)
    /// })?;
    /// assert_eq!(total, 42);
    /// # perilune::Result::Ok(())
    /// ```
    pub fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>) -> Result<R> {
        struct End<'a>(&'a Endings);

        impl Drop for End<'_> {
            fn drop(&mut self) {
                let mut endings = self.0.take().unwrap_or_default();
                endings.reverse();
            }
        }

        let (session, endings) = (self.0.enter()?, RefCell::new(Some(Vec::new())));
        let scope = Scope { session: &session, endings: &endings, invariant: PhantomData };
        let _end = End(&endings);
        body(&scope)
    }
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// Starts to make something, which is too late in a `Drop` that the scope's end runs.
    fn enter(&self) -> Result<impl Deref<Target = Session> + use<'scope, 'env>> {
        if self.endings.borrow().is_none() {
            return Err(Error::runtime("the scope has ended"));
        }
        self.session.weak().enter()
    }

    /// Has `ending` run as the scope ends, or now if it is ending.
    fn at_end(&self, ending: Ending) {
        if let Some(endings) = &mut *self.endings.borrow_mut() {
            endings.push(ending);
        }
    }

    /// [`Lua::create_function`] for a closure that borrows.
    pub fn create_function<F, A, R>(&'scope self, body: F) -> Result<Function>
    where
        F: Fn(&Lua, A) -> Result<R> + 'scope,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let session = self.enter()?;
        let body = move |session: &Session| body(session.lua(), arguments(session, 0, None)?)?.into_results(session);
        let lent: Rc<dyn LentBody + 'scope> = Rc::new(RefCell::new(Some(body)));
        // SAFETY: only the lifetime changes. The body is taken back as the scope ends, and nothing of it is left then.
        let lent = unsafe { std::mem::transmute::<Rc<dyn LentBody + 'scope>, Rc<dyn LentBody>>(lent) };
        self.at_end(Ending::Body(lent.clone()));
        Ok(Function(Handle::new(&session, session.new_callback(move |session| lent.run(session))))
            .with_signature::<A, R>())
    }

    /// [`Lua::create_function_mut`] for a closure that borrows.
    pub fn create_function_mut<F, A, R>(&'scope self, body: F) -> Result<Function>
    where
        F: FnMut(&Lua, A) -> Result<R> + 'scope,
        A: FromLuaMulti,
        R: IntoLuaMulti,
    {
        let body = RefCell::new(body);
        self.create_function(move |lua, arguments| exclusive(&body)?(lua, arguments))
    }

    /// A userdata that scripts can read `value` through.
    pub fn create_userdata_ref<T: UserData + 'static>(&'scope self, value: &'env T) -> Result<AnyUserData> {
        self.lend::<T>(Lent::shared(value), T::register)
    }

    /// A userdata that scripts can read and change `value` through.
    pub fn create_userdata_ref_mut<T: UserData + 'static>(&'scope self, value: &'env mut T) -> Result<AnyUserData> {
        self.lend::<T>(Lent::exclusive(value), T::register)
    }

    /// [`Scope::create_userdata_ref`] with the members that [`Lua::register_userdata_type`] gave the type.
    pub fn create_any_userdata_ref<T: 'static>(&'scope self, value: &'env T) -> Result<AnyUserData> {
        self.lend::<T>(Lent::shared(value), |_| {})
    }

    /// [`Scope::create_userdata_ref_mut`] with the members that [`Lua::register_userdata_type`] gave the type.
    pub fn create_any_userdata_ref_mut<T: 'static>(&'scope self, value: &'env mut T) -> Result<AnyUserData> {
        self.lend::<T>(Lent::exclusive(value), |_| {})
    }

    /// `value` is a `T` that is good for `'env`.
    fn lend<T: 'static>(&self, value: Lent, register: fn(&mut UserDataRegistry<T>)) -> Result<AnyUserData> {
        let session = self.enter()?;
        // SAFETY: the identity is that of `T`.
        Ok(unsafe { self.adopt(session.identity(register)?, value) })
    }

    /// A userdata that owns a value which is not `'static`. It gets a metatable of its own, so it is slow to make, and only
    /// its methods can reach the value.
    pub fn create_userdata<T: UserData + 'env>(&'scope self, value: T) -> Result<AnyUserData> {
        self.create_any_userdata(value, T::register)
    }

    /// [`Scope::create_userdata`] with the members that `register` adds.
    pub fn create_any_userdata<T: 'env>(
        &'scope self,
        value: T,
        register: impl FnOnce(&mut UserDataRegistry<T>),
    ) -> Result<AnyUserData> {
        let session = self.enter()?;
        let host_type = session.single_type(register)?;
        // SAFETY: the identity is that of `T`.
        Ok(unsafe { self.adopt(host_type.identity(), Lent::owned(value)) })
    }

    /// # Safety
    /// The identity is that of the value, which is good for `'env`.
    #[inline]
    unsafe fn adopt(&self, identity: Identity, value: Lent) -> AnyUserData {
        // SAFETY: as the caller promises, and the ending destroys it.
        let userdata = unsafe { Instance::lending(self.session, identity, value) };
        let handle = || AnyUserData(Handle::new(self.session, userdata.into()));
        let result = handle();
        self.at_end(Ending::Userdata(handle()));
        result
    }

    /// Has `destructor` run as the scope ends.
    pub fn add_destructor(&'scope self, destructor: impl FnOnce() + 'env) {
        let action: Box<dyn FnOnce() + 'env> = Box::new(destructor);
        // SAFETY: only the lifetime changes, and the action runs before `'scope` ends.
        let action = unsafe { std::mem::transmute::<Box<dyn FnOnce() + 'env>, Box<dyn FnOnce()>>(action) };
        self.at_end(Ending::Action(Some(action)));
    }
}
