//! A host's error while scripts have it: a userdata that prints, concatenates and tells its kind.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use perilune_vm::exec::Failure;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Table, Thread};

use super::{Outcome, arguments};
use crate::state::{Guarded, Raw, Ref, Session};
use crate::{Error, IntoLuaMulti, Lua, LuaString, MaybeSend, Traceback, Value};

type Classifier = Ref<dyn Fn(&Error) -> Option<String>>;

/// What a runtime keeps for errors.
#[derive(Default)]
pub(crate) struct ErrorState {
    /// Made on first use, and rooted for good.
    metatable: OnceCell<Gc<Table>>,
    pub(crate) kinds: RefCell<Vec<Classifier>>,
    /// The host function that failed last, if it passed an error on, and where that error first arose.
    passed_on: Cell<Option<(Raw, Traceback)>>,
}

/// The data of the userdata.
pub(crate) struct HostError(Arc<Error>);

impl HostError {
    /// The error that `value` stands for.
    pub(crate) fn of(value: Raw) -> Option<Arc<Error>> {
        Some(value.as_userdata()?.data::<Guarded<Self>>()?.data().0.clone())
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
        let userdata = self.context().new_userdata(Box::new(Guarded::new(self, HostError(cause))), 0);
        self.context().set_metatable(userdata.into(), Some(metatable));
        userdata.into()
    }

    /// What the running host function throws for an error.
    #[cold]
    pub(crate) fn prepare_throw(&self, error: Error) -> Failure {
        let origin = error.traceback().filter(|traceback| !traceback.is_empty()).cloned();
        self.shared().errors.passed_on.set(origin.map(|traceback| (self.context().frame.function(), traceback)));
        match error {
            Error::MemoryError(_) => Failure::OutOfMemory(self.context().string("not enough memory").into()),
            error => Failure::Error(self.error_value(error)),
        }
    }

    /// The traceback of a coroutine that has just failed. If a host function passed the error on, it is the one from where
    /// the error arose.
    pub(crate) fn traceback_of(&self, thread: Gc<Thread>) -> Traceback {
        let calls = || self.context().activations_of(thread);
        match self.shared().errors.passed_on.take() {
            Some((function, origin)) if calls().next().is_some_and(|top| top.function.is_identical(function)) => origin,
            _ => Traceback::capture(calls()),
        }
    }

    fn new_error_metatable(&self) -> Gc<Table> {
        let context = self.context();
        let metatable = context.new_table(6, 0);
        context.roots.add(metatable.into());
        let fields = [
            ("__index", self.new_callback(&[], index)),
            ("__tostring", self.new_callback(&[], to_string)),
            ("__concat", self.new_callback(&[], concatenate)),
            ("__eq", self.new_callback(&[], equals)),
            ("__name", context.string("error").into()),
            ("__metatable", Raw::FALSE),
        ];
        for (name, value) in fields {
            let name = context.string(name);
            context.init_field(metatable, name, value).expect("the table has room for its fields");
        }
        metatable
    }

    fn kind_of(&self, error: &Error) -> String {
        let classifiers = self.shared().errors.kinds.borrow().clone();
        classifiers.iter().rev().find_map(|classify| classify(error)).unwrap_or_else(|| error.kind().into())
    }
}

fn index(session: &Session) -> Outcome {
    let (error, key): (Error, Value) = arguments(session, 0, None)?;
    let field = match key.as_string().map(LuaString::bytes) {
        Some(b"kind") => Some(session.kind_of(&error)),
        Some(b"message") => Some(error.message()),
        _ => None,
    };
    field.into_returned(session)
}

fn to_string(session: &Session) -> Outcome {
    arguments::<Error>(session, 0, None)?.message().into_returned(session)
}

fn concatenate(session: &Session) -> Outcome {
    let text = |value: Value| match value {
        Value::Error(error) => Ok(error.message().into_bytes()),
        value => match session.lua().coerce_string(value.clone())? {
            Some(text) => Ok(text.bytes().to_vec()),
            None => Err(Error::runtime(format_args!("attempt to concatenate a {} value", value.type_name()))),
        },
    };
    let (left, right) = arguments(session, 0, None)?;
    bstr::BString::from([text(left)?, text(right)?].concat()).into_returned(session)
}

/// An error gets a new userdata each time that a host function passes it on.
fn equals(session: &Session) -> Outcome {
    let [left, right] = [1, 2].map(|number| HostError::of(session.frame().arg(number)));
    left.zip(right).is_some_and(|(left, right)| Arc::ptr_eq(&left, &right)).into_returned(session)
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
        let classify: Classifier = Ref::new(move |error: &Error| error.downcast_ref().map(|error| kind(error).into()));
        self.0.inspect().shared().errors.kinds.borrow_mut().push(classify);
    }
}
