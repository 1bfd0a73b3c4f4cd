//! The userdata that stands for a stream.

use std::cell::{OnceCell, RefMut};
use std::io;

use super::sharing::{View, stand_in_for};
use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Foreign, Pending, Userdata, Value};
use crate::platform::{Device, Exit, Relay, Stream};
use crate::stdlib::outcome::{ret_exit, ret_failure};
use crate::stdlib::streams::{Handle, Open, Standard};

/// The name of the files' metatable, in the registry and in messages.
pub(super) const METATABLE: &str = "FILE*";

struct Data {
    stream: Handle,
    standard: Option<Standard>,
    /// Set once C has seen the file.
    view: OnceCell<Box<dyn View>>,
}

impl Foreign for Data {}

/// A file, open or closed. It follows the rule of [`Gc`].
#[derive(Clone, Copy)]
pub(super) struct File {
    /// What scripts see.
    object: Gc<Userdata>,
    /// What holds the data: the same, unless C has made the object.
    holder: Gc<Userdata>,
}

impl From<File> for Value {
    fn from(file: File) -> Self {
        file.object.into()
    }
}

impl File {
    pub fn new(context: &mut Context, device: Device) -> Result<Self, Pending> {
        let stream = Handle::open(context, device);
        let file = Self::wrap(context, Data { stream, standard: None, view: OnceCell::new() })?;
        // Counting the buffers also makes the collector close forgotten files before descriptors run out.
        context.objects.set_userdata_size(file.holder, size_of::<Stream>() + 2 * Stream::BUFFER_SIZE);
        Ok(file)
    }

    pub fn standard(context: &mut Context, which: Standard) -> Result<Self, Pending> {
        let stream = Handle::standard(context, which);
        Self::wrap(context, Data { stream, standard: Some(which), view: OnceCell::new() })
    }

    fn wrap(context: &mut Context, data: Data) -> Result<Self, Pending> {
        let metatable = context.registry_table(METATABLE)?;
        let userdata = context.objects.new_userdata(Box::new(data), 0);
        context.objects.set_metatable(userdata.into(), Some(metatable));
        Ok(Self { object: userdata, holder: userdata })
    }

    /// The holder for a file that C has made.
    pub fn stand_in(context: &mut Context, view: Box<dyn View>, relay: Box<dyn Relay>) -> Gc<Userdata> {
        let mut stream = Stream::new(Device::Closed);
        stream.relay_to(relay);
        let data = Data { stream: Handle::private(stream), standard: None, view: view.into() };
        let holder = context.objects.new_userdata(Box::new(data), 0);
        context.objects.set_userdata_size(holder, size_of::<Stream>() + Stream::BUFFER_SIZE);
        holder
    }

    /// A file that this library has made.
    #[inline]
    pub fn own(userdata: Gc<Userdata>) -> Option<Self> {
        userdata.data::<Data>().map(|_| Self { object: userdata, holder: userdata })
    }

    #[inline]
    pub fn of(context: &mut Context, value: Value) -> Result<Option<Self>, Pending> {
        let Some(object) = value.as_userdata() else { return Ok(None) };
        match Self::own(object) {
            None => Ok(stand_in_for(context, object)?.map(|holder| Self { object, holder })),
            file => Ok(file),
        }
    }

    /// C's view of the file, which `share` makes if there is none.
    pub fn view(&self, share: impl FnOnce(Option<&mut Stream>) -> Box<dyn View>) -> &dyn View {
        let Data { stream, view, .. } = self.data();
        &**view.get_or_init(|| share(stream.borrow().as_mut().map(|open| open.lock()).as_deref_mut()))
    }

    /// The first argument.
    #[inline]
    pub fn argument(call: &mut Call) -> Result<Self, Pending> {
        let value = call.arg(1);
        Self::of(call, value)?.ok_or_else(|| call.bad_type(1, METATABLE))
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
        self.holder.data().expect("a file holds its data")
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.borrow().is_some()
    }

    #[inline]
    fn borrow(&self) -> Option<RefMut<'_, Open>> {
        let Data { stream, view, .. } = self.data();
        stream.borrow().filter(|_| view.get().is_none_or(|view| view.is_open()))
    }

    #[inline]
    pub fn stream(&self, call: &mut Call) -> Result<RefMut<'_, Open>, Pending> {
        self.borrow().ok_or_else(|| call.error("attempt to use a closed file"))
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
        if let Some(closer) = self.data().view.get().and_then(|view| view.take_closer(call)) {
            let index = call.count();
            call.push(closer);
            call.push(self);
            call.call_nested(index, None, None)?;
            return call.ret_from(index);
        }
        if self.data().standard.is_some() {
            let message = call.objects.string("cannot close standard file");
            return call.ret_all(&[Value::NIL, message.into()]);
        }
        call.objects.set_userdata_size(self.holder, size_of::<Stream>());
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
