//! The userdata that stands for a stream.

use std::cell::RefMut;
use std::io;

use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Foreign, Pending, Userdata, Value};
use crate::platform::{Device, Exit, Stream};
use crate::stdlib::outcome::{ret_exit, ret_failure};
use crate::stdlib::streams::{Handle, Open, Standard};

/// The name of the files' metatable, in the registry and in messages.
pub(super) const METATABLE: &str = "FILE*";

struct Data {
    stream: Handle,
    standard: Option<Standard>,
}

impl Foreign for Data {}

/// A file, open or closed. It follows the rule of [`Gc`].
#[derive(Clone, Copy)]
pub(super) struct File(Gc<Userdata>);

impl From<File> for Value {
    fn from(file: File) -> Self {
        file.0.into()
    }
}

impl File {
    pub fn new(context: &mut Context, device: Device) -> Result<Self, Pending> {
        let stream = Handle::open(context, device);
        let file = Self::wrap(context, Data { stream, standard: None })?;
        // Counting the buffers also makes the collector close forgotten files before descriptors run out.
        context.objects.set_userdata_size(file.0, size_of::<Stream>() + 2 * Stream::BUFFER_SIZE);
        Ok(file)
    }

    pub fn standard(context: &mut Context, which: Standard) -> Result<Self, Pending> {
        let stream = Handle::standard(context, which);
        Self::wrap(context, Data { stream, standard: Some(which) })
    }

    fn wrap(context: &mut Context, data: Data) -> Result<Self, Pending> {
        let metatable = context.registry_table(METATABLE)?;
        let userdata = context.objects.new_userdata(Box::new(data), 0);
        context.objects.set_metatable(userdata.into(), Some(metatable));
        Ok(Self(userdata))
    }

    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        value.as_userdata().filter(|userdata| userdata.data::<Data>().is_some()).map(Self)
    }

    /// The first argument.
    #[inline]
    pub fn argument(call: &mut Call) -> Result<Self, Pending> {
        Self::of(call.arg(1)).ok_or_else(|| call.bad_type(1, METATABLE))
    }

    /// The first argument, which must not be closed.
    #[inline]
    pub fn open_argument(call: &mut Call) -> Result<Self, Pending> {
        let file = Self::argument(call)?;
        file.stream(call)?;
        Ok(file)
    }

    #[inline]
    fn data(&self) -> &Data {
        self.0.data().expect("a file holds its data")
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.data().stream.is_open()
    }

    #[inline]
    pub fn stream(&self, call: &mut Call) -> Result<RefMut<'_, Open>, Pending> {
        self.data().stream.borrow().ok_or_else(|| call.error("attempt to use a closed file"))
    }

    /// Does something that may write to the stream, and gives its outcome.
    pub fn operate<T>(
        &self,
        call: &mut Call,
        operation: impl FnOnce(&mut Stream) -> io::Result<T>,
    ) -> Result<io::Result<T>, Pending> {
        let mut open = self.stream(call)?;
        let outcome = operation(&mut open.lock());
        open.check(call, outcome)
    }

    /// Closes the file, and returns how that went.
    pub fn close(self, call: &mut Call) -> NativeResult {
        if self.data().standard.is_some() {
            let message = call.objects.string("cannot close standard file");
            return call.ret_all(&[Value::NIL, message.into()]);
        }
        call.objects.set_userdata_size(self.0, size_of::<Stream>());
        let Some(mut open) = self.data().stream.take() else { return call.ret(true) };
        let (outcome, exit) = open.lock().close();
        // A command's own failure says more than that it did not read its input.
        match (open.check(call, outcome)?, exit) {
            (Err(error), None | Some(Exit::Code(0))) => ret_failure(call, &error, None),
            (_, Some(exit)) => ret_exit(call, exit),
            (Ok(()), None) => call.ret(true),
        }
    }
}
