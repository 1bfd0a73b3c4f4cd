//! Telling the host of the coroutines that it makes and resumes. Those that scripts do raise no event.

use std::ops::{BitOr, BitOrAssign};
use std::rc::Rc;

use perilune_vm::heap::Gc;
use perilune_vm::object::Thread as RawThread;

use crate::state::{Session, WeakCallback};
use crate::{Error, Lua, MaybeSend, Result, Thread};

/// What has happened to a coroutine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ThreadEvent {
    /// [`Lua::create_thread`] has made it.
    Create(Thread),
    /// The host is about to resume it, or to poll it.
    Resume(Thread),
    /// It has yielded to the host, or waits for a future.
    Yield(Thread),
}

/// The [`ThreadEvent`]s that a callback wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadTriggers {
    /// [`ThreadEvent::Create`].
    pub on_create: bool,
    /// [`ThreadEvent::Resume`].
    pub on_resume: bool,
    /// [`ThreadEvent::Yield`].
    pub on_yield: bool,
}

macro_rules! triggers {
    ($($constant:ident $field:ident $event:ident;)*) => {
        impl ThreadTriggers {
            /// None.
            pub const fn new() -> Self {
                Self { $($field: false),* }
            }

            $(#[doc = concat!("Only [`ThreadEvent::", stringify!($event), "`].")]
            pub const $constant: Self = Self::new().$field();

            #[doc = concat!("Adds [`ThreadEvent::", stringify!($event), "`].")]
            #[must_use]
            pub const fn $field(self) -> Self {
                Self { $field: true, ..self }
            })*

            /// The coroutine of an event that is wanted.
            fn subject(self, event: &ThreadEvent) -> Option<Gc<RawThread>> {
                match event {
                    $(ThreadEvent::$event(thread) => self.$field.then(|| thread.object()),)*
                }
            }
        }

        impl BitOr for ThreadTriggers {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self { $($field: self.$field || other.$field),* }
            }
        }
    };
}

triggers! {
    ON_CREATE on_create Create;
    ON_RESUME on_resume Resume;
    ON_YIELD on_yield Yield;
}

impl BitOrAssign for ThreadTriggers {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

type Callback = Box<dyn Fn(&Lua, ThreadEvent) -> Result<()>>;

#[derive(Default)]
struct Listener {
    callback: Option<Rc<(ThreadTriggers, WeakCallback<Callback>)>>,
    /// The coroutine that the callback is running for.
    subject: Option<Gc<RawThread>>,
}

impl Lua {
    /// Has `callback` told of the events in `triggers`, but for those that it causes itself. Its `Err` is that of the operation
    /// which raised the event.
    pub fn set_thread_event_callback<F>(&self, triggers: ThreadTriggers, callback: F)
    where
        F: Fn(&Lua, ThreadEvent) -> Result<()> + MaybeSend + 'static,
    {
        let Ok(session) = self.0.enter_to_call() else { return };
        session.lend_weakly(Box::new(callback) as Callback, |callback| {
            session.listener(|listener| listener.callback = Some(Rc::new((triggers, callback))));
        });
    }

    /// Undoes [`Lua::set_thread_event_callback`].
    pub fn remove_thread_event_callback(&self) {
        self.set_thread_event_callback(ThreadTriggers::new(), |_, _| Ok(()));
    }
}

impl Session {
    #[inline(always)]
    fn listener<R>(&self, action: impl FnOnce(&mut Listener) -> R) -> R {
        self.with(|context| action(context.extensions.get()))
    }

    /// Raises an event, if the host listens.
    #[inline(always)]
    pub(crate) fn announce(&self, event: fn(Thread) -> ThreadEvent, thread: &Thread) -> Result<()> {
        if self.listener(|listener| listener.callback.is_some()) { self.deliver(event(thread.clone())) } else { Ok(()) }
    }

    #[cold]
    fn deliver(&self, event: ThreadEvent) -> Result<()> {
        let (callback, running_for) = self.listener(|listener| (listener.callback.clone(), listener.subject));
        if let Some(subject) = running_for {
            return match event {
                ThreadEvent::Resume(thread) if thread.object() == subject => {
                    Err(Error::runtime("cannot resume a thread from within its own event callback"))
                }
                _ => Ok(()),
            };
        }
        let Some((triggers, callback)) = callback.as_deref() else { return Ok(()) };
        let Some(subject) = triggers.subject(&event) else { return Ok(()) };
        self.listener(|listener| listener.subject = Some(subject));
        let outcome = callback.contain(|session, callback| callback(session.lua(), event));
        self.listener(|listener| listener.subject = None);
        self.check_halt().and(outcome.unwrap_or(Ok(())))
    }
}
