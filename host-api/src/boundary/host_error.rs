//! A host's error while scripts have it: a userdata that prints, concatenates and tells its kind.

use std::cell::Cell;
use std::sync::Arc;

use perilune_vm::Context;
use perilune_vm::exec::Failure;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Table, Thread};

use super::{Outcome, Results};
use crate::state::{Guarded, Raw, Ref, Session};
use crate::{Error, Lua, MaybeSend, Result, Traceback};

/// The data of the userdata.
pub(crate) struct HostError {
    cause: Arc<Error>,
    /// Whether a hook gave it. No host function was called, so it gets no [`Error::CallbackError`] around it.
    is_from_hook: Cell<bool>,
}

impl HostError {
    /// The error that `value` stands for.
    pub(crate) fn of(value: Raw) -> Option<Arc<Error>> {
        Self::with(value, |error| error.cause.clone())
    }

    /// What the host gets when `value` comes back to it through script code.
    pub(super) fn arrived(value: Raw, traceback: &Traceback) -> Option<Error> {
        Self::with(value, |error| match error.is_from_hook.get() {
            true => Error::clone(&error.cause),
            false => Error::CallbackError { traceback: traceback.clone(), cause: error.cause.clone() },
        })
    }

    /// Notes that a hook throws `value`.
    pub(crate) fn mark_as_from_hook(value: Raw) {
        Self::with(value, |error| error.is_from_hook.set(true));
    }

    fn with<R>(value: Raw, action: impl FnOnce(&Self) -> R) -> Option<R> {
        Some(action(value.as_userdata()?.data::<Guarded<Self>>()?.data()))
    }
}

impl Session {
    /// The value that scripts see for an error. It is not rooted.
    pub(crate) fn error_value(&self, error: Error) -> Raw {
        let cause = match error {
            Error::ScriptError(ref thrown) => match thrown.raw_in(self) {
                Some(value) => return value,
                None => Arc::new(error),
            },
            Error::CallbackError { cause, .. } => cause,
            error => Arc::new(error),
        };
        let metatable = *self.shared().errors.metatable.get_or_init(|| self.new_error_metatable());
        let data = Box::new(Guarded::new(self, HostError { cause, is_from_hook: false.into() }));
        let userdata = self.with(|context| context.objects.new_userdata(data, 0));
        self.with(|context| context.objects.set_metatable(userdata.into(), Some(metatable)));
        userdata.into()
    }

    /// What the running host function throws for an error.
    pub(super) fn prepare_throw(&self, error: Error) -> Failure {
        let origin = error.traceback().filter(|traceback| !traceback.is_empty()).cloned();
        self.shared()
            .errors
            .passed_on
            .set(origin.map(|traceback| (self.with(|context| context.stack.function()), traceback)));
        match error {
            Error::MemoryError(_) => {
                Failure::OutOfMemory(self.with(|context| context.objects.string("not enough memory")).into())
            }
            error => Failure::Error(self.error_value(error)),
        }
    }

    /// The traceback of a coroutine that has just failed. If a host function passed the error on, it is the one from where
    /// the error arose.
    pub(crate) fn traceback_of(&self, thread: Gc<Thread>) -> Traceback {
        let top = || self.with(|context| context.activations_of(thread).next());
        match self.shared().errors.passed_on.take() {
            Some((function, origin)) if top().is_some_and(|top| top.function.is_identical(function)) => origin,
            _ if self.shared().errors.options.module_names => {
                self.with(|context| Traceback::with_module_names(context, thread, 0))
            }
            _ => self.with(|context| Traceback::capture(context.activations_of(thread))),
        }
    }

    fn new_error_metatable(&self) -> Gc<Table> {
        let fields = [
            ("__index", self.new_callback(index)),
            ("__tostring", self.new_callback(to_string)),
            ("__concat", self.new_callback(concatenate)),
            ("__eq", self.new_callback(equals)),
            ("__name", self.with(|context| context.objects.string("error")).into()),
            ("__metatable", Raw::FALSE),
        ];
        self.with(|Context { objects, .. }| {
            let metatable = objects.new_table(6, 0);
            objects.roots.add(metatable.into());
            for (name, value) in fields {
                let name = objects.string(name);
                objects.init_field(metatable, name, value).expect("the table has room for its fields");
            }
            metatable
        })
    }

    fn kind_of(&self, error: &Error) -> String {
        let classifiers = self.shared().errors.kinds.borrow().clone();
        classifiers.iter().rev().find_map(|classify| classify(error)).unwrap_or_else(|| error.kind().into())
    }
}

/// The error whose metamethod is running.
fn subject(session: &Session) -> Result<Arc<Error>> {
    HostError::of(session.arg(1)).ok_or(Error::UserDataTypeMismatch)
}

fn give_text(session: &Session, text: impl AsRef<[u8]>) -> Outcome {
    Ok(Results::one(session, session.check(session.with(|context| context.new_string(text.as_ref())))?.into()))
}

fn index(session: &Session) -> Outcome {
    let error = subject(session)?;
    match session.arg(2).as_string().as_deref().map(|key| key.bytes()) {
        Some(b"kind") => give_text(session, session.kind_of(&error)),
        Some(b"message") => give_text(session, error.message()),
        _ => Ok(Results::one(session, Raw::NIL)),
    }
}

fn to_string(session: &Session) -> Outcome {
    give_text(session, subject(session)?.message())
}

fn concatenate(session: &Session) -> Outcome {
    let mut text = Vec::new();
    for operand in [1, 2].map(|number| session.arg(number)) {
        if let Some(error) = HostError::of(operand) {
            text.extend(error.message().bytes());
        } else if !operand.append_to(&mut text, session.with(|context| context.objects.version)) {
            return Err(Error::runtime(format_args!("attempt to concatenate a {} value", operand.type_name())));
        }
    }
    give_text(session, text)
}

/// An error gets a new userdata each time that a host function passes it on.
fn equals(session: &Session) -> Outcome {
    let [left, right] = [1, 2].map(|number| HostError::of(session.arg(number)));
    let is_same = left.zip(right).is_some_and(|(left, right)| Arc::ptr_eq(&left, &right));
    Ok(Results::one(session, is_same.into()))
}

impl Lua {
    /// Says what scripts see as the `kind` of errors of type `E`, so that they can catch one kind and rethrow the rest.
    /// Other errors have their [`Error::kind`].
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_error_kind(|error: &std::io::Error| format!("{:?}", error.kind()));
    /// let read = lua.create_function(|_, path: String| Ok(std::fs::read_to_string(path)?))?;
    /// let kind: String = lua.load("local _, error = pcall(..., 'no such file') return error.kind").call(read)?;
    /// assert_eq!(kind, "NotFound");
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_error_kind<E: std::error::Error + 'static, K: Into<String>>(
        &self,
        kind: impl Fn(&E) -> K + MaybeSend + 'static,
    ) {
        let classify = Ref::new(move |error: &Error| error.downcast_ref().map(|error| kind(error).into()));
        self.0.inspect().shared().errors.kinds.borrow_mut().push(classify);
    }
}
