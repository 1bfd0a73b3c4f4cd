//! `string.format`.

use crate::native::{Call, NativeResult};
use crate::object::{Event, Kind, Pending, Value};
use crate::stdlib::base::{check_text_result, plain_text};
use crate::stdlib::buffer::Buffer;
use crate::stdlib::kept::Kept;
use crate::text::format::{self, Conversion, Directive, MAX_ITEM};

struct Progress {
    result: Buffer,
    /// Where the next directive or literal text starts in the format.
    offset: usize,
    /// The next argument, and how many there are.
    number: usize,
    arguments: usize,
}

pub(super) fn format(call: &mut Call) -> NativeResult {
    let template = call.text(1)?;
    let mut progress = Progress { result: Buffer::new(call), offset: 0, number: 2, arguments: call.count() };
    if progress.write(call, template.bytes(), None)? {
        return progress.result.ret(call);
    }
    let kept = Kept::push(call, progress);
    format_with_metamethods(call, &kept, None)
}

/// Goes on from a `%s` whose argument has a `__tostring`. `shown` is what that returned, if it has run.
fn format_with_metamethods(call: &mut Call, kept: &Kept<Progress>, mut shown: Option<Value>) -> NativeResult {
    let (template, mut progress) = (call.text(1)?, kept.borrow());
    while !progress.write(call, template.bytes(), shown)? {
        kept.set_size(call, progress.result.len());
        let object = call.arg(progress.number);
        let handler = call.objects.metamethod(object, Event::ToString);
        shown = Some(call.then(format_resumed).call(handler, &[object])?);
    }
    kept.set_size(call, 0);
    progress.result.ret(call)
}

fn format_resumed(call: &mut Call) -> NativeResult {
    let shown = call.take_result();
    format_with_metamethods(call, &Kept::at(call, call.count()), Some(shown))
}

impl Progress {
    /// Writes to the end and gives true, or stops before a `%s` that needs a `__tostring` to run.
    fn write(&mut self, call: &mut Call, template: &[u8], mut shown: Option<Value>) -> Result<bool, Pending> {
        if let Some(value) = shown {
            let text = check_text_result(call, value)?;
            call.set_arg(self.number, text);
        }
        while let Some(length) = template[self.offset..].iter().position(|&byte| byte == b'%') {
            self.result.append(call, &template[self.offset..][..length])?;
            self.offset += length;
            let rest = &template[self.offset + 1..];
            if rest.first() == Some(&b'%') {
                self.result.append(call, b"%")?;
                self.offset += 2;
                continue;
            }
            call.check_halt()?;
            call.check(self.number <= self.arguments, self.number, "no value")?;
            let directive = Directive::parse(rest).map_err(|message| call.error(message))?;
            if directive.conversion == Conversion::Text && shown.take().is_none() {
                let value = call.arg(self.number);
                if !call.objects.metamethod(value, Event::ToString).is_nil() {
                    return Ok(false);
                }
            }
            self.convert(call, &directive)?;
            self.offset += 1 + usize::from(directive.length);
            self.number += 1;
        }
        self.result.append(call, &template[self.offset..])?;
        Ok(true)
    }

    #[inline]
    fn convert(&mut self, call: &mut Call, directive: &Directive) -> Result<(), Pending> {
        let (number, value) = (self.number, call.arg(self.number));
        let out = self.result.room(call, MAX_ITEM)?;
        match directive.conversion {
            Conversion::Byte => directive.write_text(out, &[call.integer(number)? as u8]),
            Conversion::Integer => directive.write_integer(out, call.integer(number)?),
            Conversion::Float => directive.write_float(out, call.float(number)?),
            Conversion::Pointer => {
                let address = value.to_pointer().map_or_else(|| "(null)".into(), |address| format!("{address:#x}"));
                directive.write_text(out, address.as_bytes());
            }
            Conversion::Literal => match value.kind() {
                Kind::String(string) => {
                    let out = self.result.room(call, format::string_literal_size(string.bytes()))?;
                    format::write_string_literal(out, string.bytes());
                }
                Kind::Nil => out.extend_from_slice(b"nil"),
                Kind::Boolean(boolean) => out.extend_from_slice(if boolean { b"true" } else { b"false" }),
                _ => match value.as_number() {
                    Some(literal) => format::write_number_literal(out, literal),
                    None => return Err(call.bad_argument(number, "value has no literal form")),
                },
            },
            Conversion::Text if !directive.has_modifiers() && self.result.append_text(call, value)? => {}
            Conversion::Text => {
                let text = plain_text(call, value);
                call.set_arg(number, text);
                call.check(!directive.has_modifiers() || !text.bytes().contains(&0), number, "string contains zeros")?;
                directive.write_text(self.result.room(call, text.bytes().len() + MAX_ITEM)?, text.bytes());
            }
        }
        Ok(())
    }
}
