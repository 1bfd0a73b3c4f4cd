//! A buffered device that behaves as C's `FILE` does.
//!
//! At most one of its two buffers holds anything: reading flushes the output, and writing gives back unread input.
//! Neither is allocated before its first use. Dropping a stream flushes it.

use std::io::{self, SeekFrom};
use std::ops::Range;

use super::device::{Device, Exit, Misuse};
use super::{Relay, crlf, system};
use crate::number::{self, Number};

/// The longest numeral that [`Stream::read_number`] accepts.
const MAX_NUMERAL: usize = 200;

/// When written bytes reach the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffering {
    /// At once.
    None,
    /// At the end of each line.
    Line,
    /// When the buffer is full.
    Full,
}

/// An open file, pipe or standard stream.
pub struct Stream {
    device: Device,
    /// Unknown until the first write, because asking whether the device is a terminal costs a system call.
    buffering: Option<Buffering>,
    input: Vec<u8>,
    unread: Range<usize>,
    /// The input that follows, where line ends have yet to be translated.
    untranslated: Range<usize>,
    output: Vec<u8>,
    /// Takes the place of the device and of the output buffer, once C uses the stream too.
    relay: Option<Box<dyn Relay>>,
}

impl Stream {
    /// The size of each buffer.
    pub const BUFFER_SIZE: usize = 16 * 1024;
    /// What a reader wants that is sure to take all up to the next line break.
    pub const A_LINE: usize = 0;

    /// A stream with the buffering that C would choose. A host's writer gets every write at once.
    pub fn new(device: Device) -> Stream {
        Stream {
            device,
            buffering: None,
            input: Vec::new(),
            unread: 0..0,
            untranslated: 0..0,
            output: Vec::new(),
            relay: None,
        }
    }

    /// What it reads from and writes to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Passes every operation from now on to `relay`, unless there is one already.
    pub fn relay_to(&mut self, mut relay: Box<dyn Relay>) {
        if self.relay.is_none() {
            // A failure belongs to no operation of a script. One that lasts is met again by the next.
            _ = self.synchronize();
            let usual = usual_buffering(&self.device);
            let chosen = *self.buffering.get_or_insert(usual);
            if chosen != usual {
                _ = relay.set_buffering(chosen);
            }
            self.relay = Some(relay);
            self.end_read();
        }
    }

    /// Gives a relay back the input that has only been looked at.
    #[inline]
    pub fn end_read(&mut self) {
        while let Some(relay) = &mut self.relay
            && !self.unread.is_empty()
            && relay.unread(self.input[self.unread.end - 1])
        {
            self.unread.end -= 1;
        }
    }

    /// Whether [`fill`](Self::fill) can answer without reading the device.
    #[inline]
    pub fn has_input(&self) -> bool {
        !self.unread.is_empty() || cfg!(windows) && self.untranslated.len() > 1
    }

    /// How far the device is beyond what has been consumed.
    fn read_ahead(&self) -> usize {
        if self.unread.is_empty() {
            self.untranslated.len()
        } else {
            self.unread.end.max(self.untranslated.end) - self.unread.start
        }
    }

    /// The input that is ready, after waiting for some if there is none. It is empty only at the end.
    #[inline]
    pub fn fill(&mut self) -> io::Result<&[u8]> {
        self.fill_unless(1, || Ok(()))
    }

    /// [`fill`](Self::fill), which asks `on_signal` whether to give up each time that a signal breaks its wait. An unbuffered
    /// stream takes no more from its device than the `wanted` bytes, which leaves the rest to other processes.
    #[inline]
    pub fn fill_unless<E: From<io::Error>>(
        &mut self,
        wanted: usize,
        mut on_signal: impl FnMut() -> Result<(), E>,
    ) -> Result<&[u8], E> {
        while self.unread.is_empty() {
            match self.refill(wanted) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => on_signal()?,
                outcome => {
                    outcome?;
                    break;
                }
            }
        }
        Ok(&self.input[self.unread.clone()])
    }

    fn refill(&mut self, wanted: usize) -> io::Result<()> {
        self.input.resize(Self::BUFFER_SIZE, 0);
        let exact = wanted.clamp(1, Self::BUFFER_SIZE);
        self.unread = 0..match &mut self.relay {
            Some(relay) if wanted == Self::A_LINE => relay.read_line(&mut self.input)?,
            Some(relay) => relay.read(&mut self.input[..exact])?,
            None => {
                self.flush()?;
                let most = if self.buffering == Some(Buffering::None) { exact } else { Self::BUFFER_SIZE };
                if self.device.has_crlf() {
                    return self.refill_with_line(most);
                }
                self.device.read(&mut self.input[..most])?
            }
        };
        Ok(())
    }

    /// Translates the next line, and reads up to so many bytes if it needs more.
    fn refill_with_line(&mut self, most: usize) -> io::Result<()> {
        loop {
            self.unread = crlf::take_line(&mut self.input, &mut self.untranslated);
            if !self.unread.is_empty() {
                return Ok(());
            }
            let held = self.untranslated.len();
            self.input.copy_within(self.untranslated.clone(), 0);
            self.untranslated = 0..held;
            match self.device.read(&mut self.input[held..most.max(held + 1)])? {
                0 => break,
                count => self.untranslated.end += count,
            }
        }
        self.unread = std::mem::take(&mut self.untranslated);
        Ok(())
    }

    /// Drops `count` of the bytes that [`fill`](Self::fill) showed.
    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }

    /// Reads the longest prefix of a numeral, and gives its value if it is a whole one.
    pub fn read_number(&mut self) -> io::Result<Option<Number>> {
        let mut numeral = Numeral { stream: self, text: [0; MAX_NUMERAL], length: 0, too_long: false };
        numeral.accept(|byte| matches!(byte, b'+' | b'-'))?;
        let zero = numeral.accept(|byte| byte == b'0')?;
        let hexadecimal = zero && numeral.accept(|byte| matches!(byte, b'x' | b'X'))?;
        let mut any_digit = numeral.digits(hexadecimal)? || (zero && !hexadecimal);
        if numeral.accept(|byte| byte == b'.')? {
            any_digit |= numeral.digits(hexadecimal)?;
        }
        let marker = if hexadecimal { b'p' } else { b'e' };
        if any_digit && numeral.accept(|byte| byte.to_ascii_lowercase() == marker)? {
            numeral.accept(|byte| matches!(byte, b'+' | b'-'))?;
            numeral.digits(false)?;
        }
        Ok(number::parse(&numeral.text[..numeral.length]).filter(|_| !numeral.too_long))
    }

    /// Writes `bytes`, or keeps them for later.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.append(bytes) { Ok(()) } else { self.write_through(bytes) }
    }

    /// Keeps `bytes` for later, if that takes nothing from the device.
    #[inline]
    pub(super) fn append(&mut self, bytes: &[u8]) -> bool {
        // Output that is already waiting proves that the device is writable and that no input is.
        let fits = self.buffering == Some(Buffering::Full)
            && !self.output.is_empty()
            && bytes.len() <= Self::BUFFER_SIZE - self.output.len();
        if fits {
            crate::packed::append(&mut self.output, bytes);
        }
        fits
    }

    /// Whether written bytes may be waiting.
    #[inline]
    pub fn has_output(&self) -> bool {
        !self.output.is_empty() || self.relay.is_some()
    }

    fn write_through(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(relay) = &mut self.relay {
            return relay.write(bytes);
        }
        if !self.device.is_writable() {
            return Err(system::misuse(Misuse::WrongDirection));
        }
        if self.read_ahead() > 0 {
            self.seek(SeekFrom::Current(0))?;
        }
        let buffering = *self.buffering.get_or_insert_with(|| usual_buffering(&self.device));
        if bytes.len() > Self::BUFFER_SIZE - self.output.len() {
            self.flush()?;
        }
        if buffering == Buffering::None || bytes.len() > Self::BUFFER_SIZE {
            return self.device.write(bytes);
        }
        let line_end = if buffering == Buffering::Line { memchr::memrchr(b'\n', bytes) } else { None };
        let (lines, rest) = bytes.split_at(line_end.map_or(0, |at| at + 1));
        if !lines.is_empty() {
            self.output.extend_from_slice(lines);
            self.flush()?;
        }
        self.output.extend_from_slice(rest);
        Ok(())
    }

    /// Hands waiting output to the device. If that fails, the output is lost.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.output.is_empty() {
            return self.relay.as_mut().map_or(Ok(()), |relay| relay.flush());
        }
        let outcome = self.device.write(&self.output);
        self.output.clear();
        outcome
    }

    /// Moves the position, and returns its distance from the start.
    pub fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.flush()?;
        let to = match to {
            SeekFrom::Current(offset) => SeekFrom::Current(offset.saturating_sub(self.read_ahead() as i64)),
            _ => to,
        };
        let position = self.relay.as_mut().map_or_else(|| self.device.seek(to), |relay| relay.seek(to))?;
        (self.unread, self.untranslated) = (0..0, 0..0);
        Ok(position)
    }

    /// The buffering in force, once it has been set or something has been written.
    pub fn buffering(&self) -> Option<Buffering> {
        self.buffering
    }

    /// Flushes, and gives back unread input if the device can seek, so that other users of the device go on from here.
    pub fn synchronize(&mut self) -> io::Result<()> {
        if self.read_ahead() > 0 {
            // A pipe cannot, and then the input stays here.
            _ = self.seek(SeekFrom::Current(0));
        }
        self.flush()
    }

    /// Synchronizes, then changes the buffering.
    pub fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()> {
        self.buffering = Some(buffering);
        self.synchronize()?;
        self.relay.as_mut().map_or(Ok(()), |relay| relay.set_buffering(buffering))
    }

    /// Flushes and closes. For a command, waits and tells how it ended.
    pub fn close(&mut self) -> (io::Result<()>, Option<Exit>) {
        let flushed = self.relay.take().map_or_else(|| self.flush(), Relay::close);
        match self.device.close() {
            Ok(exit) => (flushed, exit),
            Err(error) => (flushed.and(Err(error)), None),
        }
    }
}

fn usual_buffering(device: &Device) -> Buffering {
    match device {
        Device::StandardError | Device::Writer(_) => Buffering::None,
        device if device.is_terminal() => Buffering::Line,
        _ => Buffering::Full,
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A failure can no longer be reported.
        _ = self.close();
    }
}

/// A numeral being read, with one byte of lookahead.
struct Numeral<'a> {
    stream: &'a mut Stream,
    text: [u8; MAX_NUMERAL],
    length: usize,
    too_long: bool,
}

impl Numeral<'_> {
    fn accept(&mut self, wanted: impl Fn(u8) -> bool) -> io::Result<bool> {
        let Some(&byte) = self.stream.fill()?.first().filter(|&&byte| wanted(byte)) else { return Ok(false) };
        self.too_long = self.length == MAX_NUMERAL;
        if !self.too_long {
            self.text[self.length] = byte;
            self.length += 1;
            self.stream.consume(1);
        }
        Ok(!self.too_long)
    }

    fn digits(&mut self, hexadecimal: bool) -> io::Result<bool> {
        let start = self.length;
        while self.accept(|byte| if hexadecimal { byte.is_ascii_hexdigit() } else { byte.is_ascii_digit() })? {}
        Ok(self.length > start)
    }
}
