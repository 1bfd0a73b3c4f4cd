//! Where a script's output and warnings go, and where its input comes from.

use std::cell::RefCell;
use std::io::{self, Read, Write};

use perilune_vm::platform::Device;
use perilune_vm::stdlib::streams::{self, Standard};

use crate::state::WeakCallback;
use crate::{Lua, MaybeSend, Result};

/// A host's reader or writer, as the vm holds it.
struct HostStream<T>(WeakCallback<RefCell<T>>);

// SAFETY: it stays inside its runtime, which changes threads only under the `send` feature, where `T` is `Send`.
unsafe impl<T: MaybeSend> Send for HostStream<T> {}

impl<T> HostStream<T> {
    fn with<R>(&self, action: impl FnOnce(&mut T) -> io::Result<R>) -> io::Result<R> {
        let outcome = self.0.isolate(|stream| action(&mut stream.borrow_mut()));
        outcome.unwrap_or_else(|| Err(io::Error::other("the host's stream has failed")))
    }
}

impl<T: Write> Write for HostStream<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with(|writer| writer.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with(T::flush)
    }
}

impl<T: Read> Read for HostStream<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with(|reader| Ok(reader.read(buffer)?.min(buffer.len())))
    }
}

impl Lua {
    /// Sends `print` and `io.stdout` to `writer`, which cannot use this runtime. `print` flushes each line.
    ///
    /// ```
    /// let lua = perilune::Lua::new();
    /// lua.set_stdout(std::io::sink())?;
    /// lua.load("print('nobody hears this')").exec()?;
    /// # perilune::Result::Ok(())
    /// ```
    pub fn set_stdout(&self, writer: impl Write + MaybeSend + 'static) -> Result<()> {
        self.redirect(Standard::Output, writer, |stream| Device::Writer(stream))
    }

    /// Sends `io.stderr` to `writer`, which cannot use this runtime.
    pub fn set_stderr(&self, writer: impl Write + MaybeSend + 'static) -> Result<()> {
        self.redirect(Standard::Error, writer, |stream| Device::Writer(stream))
    }

    /// Makes `io.stdin` read from `reader`, which cannot use this runtime.
    pub fn set_stdin(&self, reader: impl Read + MaybeSend + 'static) -> Result<()> {
        self.redirect(Standard::Input, reader, |stream| Device::Reader(stream))
    }

    fn redirect<T: 'static>(&self, which: Standard, stream: T, device: fn(Box<HostStream<T>>) -> Device) -> Result<()> {
        let session = self.0.enter()?;
        session.lend_weakly(RefCell::new(stream), |stream| {
            session.with(|context| streams::redirect(context, which, device(Box::new(HostStream(stream)))));
        });
        session.check_halt()
    }

    /// Hands over what scripts have written to any stream or file and is still buffered. Closing the runtime does so too.
    pub fn flush_output(&self) -> Result<()> {
        let session = self.0.enter_to_call()?;
        session.with(streams::flush_all);
        session.check_halt()
    }

    /// Gives `handler` each piece of each warning, and whether more of that warning follows. Without one, warnings are
    /// dropped. An error from the handler is ignored, since warnings also arise where nothing could catch it.
    pub fn set_warning_function<F>(&self, handler: F)
    where
        F: Fn(&Lua, &str, bool) -> Result<()> + MaybeSend + 'static,
    {
        let Ok(session) = self.0.enter_to_call() else { return };
        session.lend_weakly(handler, |handler| {
            session.with(|context| {
                context.warn = Some(Box::new(move |piece, continues| {
                    let piece = String::from_utf8_lossy(piece);
                    handler.contain(|session, handler| drop(handler(session.lua(), &piece, continues)));
                }))
            });
        });
    }

    /// Drops warnings from now on.
    pub fn remove_warning_function(&self) {
        self.set_warning_function(|_, _, _| Ok(()));
    }

    /// Emits a piece of a warning, as `warn` does. It ends at a zero byte.
    pub fn warning(&self, piece: impl AsRef<str>, continues: bool) {
        let piece = piece.as_ref().split('\0').next().unwrap_or_default();
        if let Ok(session) = self.0.enter_to_call() {
            session.with(|context| context.emit_warning(piece.as_bytes(), continues));
        }
    }
}
