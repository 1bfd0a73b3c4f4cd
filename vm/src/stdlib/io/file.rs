//! The userdata that stands for a stream.

use std::cell::RefMut;

use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Foreign, Pending, Userdata, Value};
use crate::platform::{Device, Stream};
use crate::stdlib::outcome::{ret_exit, ret_failure};
use crate::stdlib::streams::{Shared, Standard};

/// The name of the files' metatable, in the registry and in messages.
pub(super) const METATABLE: &str = "FILE*";

struct Handle {
    stream: Shared,
    standard: Option<Standard>,
}

impl Foreign for Handle {}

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
        let stream = Shared::open(context, device);
        let file = Self::wrap(context, Handle { stream, standard: None })?;
        // Counting the buffers also makes the collector close forgotten files before descriptors run out.
        context.set_userdata_size(file.0, size_of::<Stream>() + 2 * Stream::BUFFER_SIZE);
        Ok(file)
    }

    pub fn standard(context: &mut Context, which: Standard) -> Result<Self, Pending> {
        let stream = Shared::standard(context, which);
        Self::wrap(context, Handle { stream, standard: Some(which) })
    }

    fn wrap(context: &mut Context, handle: Handle) -> Result<Self, Pending> {
        let metatable = context.registry_table(METATABLE)?;
        let userdata = context.new_userdata(Box::new(handle), 0);
        context.set_metatable(userdata.into(), Some(metatable));
        Ok(Self(userdata))
    }

    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        value.as_userdata().filter(|userdata| userdata.data::<Handle>().is_some()).map(Self)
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
    fn handle(&self) -> &Handle {
        self.0.data().expect("a file holds a handle")
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.handle().stream.is_open()
    }

    #[inline]
    pub fn is_standard_input(&self) -> bool {
        self.handle().standard == Some(Standard::Input)
    }

    #[inline]
    pub fn stream(&self, call: &mut Call) -> Result<RefMut<'_, Stream>, Pending> {
        self.handle().stream.borrow().ok_or_else(|| call.error("attempt to use a closed file"))
    }

    /// Closes the file, and returns how that went.
    pub fn close(self, call: &mut Call) -> NativeResult {
        if self.handle().standard.is_some() {
            let message = call.string("cannot close standard file");
            return call.ret_all(&[Value::NIL, message.into()]);
        }
        call.set_userdata_size(self.0, size_of::<Stream>());
        match self.handle().stream.take().map_or(Ok(None), Stream::close) {
            Ok(None) => call.ret(true),
            Ok(Some(exit)) => ret_exit(call, exit),
            Err(error) => ret_failure(call, &error, None),
        }
    }
}
