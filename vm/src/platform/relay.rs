//! A stream that C uses too. C's `FILE` then does all the buffering, so that both sides see one order of reads and writes.

use std::io::{self, SeekFrom};

use super::Buffering;

/// The `FILE` to which a [`Stream`](super::Stream) passes each operation in place of its device.
pub trait Relay: Send {
    /// Fills `buffer`, unless the input ends first.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    /// The same, but it also stops after a line break.
    fn read_line(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    /// Makes `byte` the next that is read, and says whether it could.
    fn unread(&mut self, byte: u8) -> bool;
    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn flush(&mut self) -> io::Result<()>;
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64>;
    fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()>;
    /// Closes the `FILE`, if it is the stream's own.
    fn close(self: Box<Self>) -> io::Result<()>;
}
