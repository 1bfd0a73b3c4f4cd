//! `string.format`.

use crate::native::{Call, NativeResult};
use crate::object::{Event, Kind, Pending, Value};
use crate::stdlib::base::{check_text_result, plain_text};
use crate::stdlib::buffer::Buffer;
use crate::stdlib::kept::Kept;
use crate::text::format::{self, Conversion, Directive, MAX_ITEM, Part};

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
        let mut parts = format::parts(&template[self.offset..]);
        loop {
            self.offset = template.len() - parts.rest.len();
            let directive = match parts.next() {
                None => return Ok(true),
                Some(Part::Literal(text)) => {
                    self.result.append(call, text)?;
                    continue;
                }
                Some(Part::Directive(directive)) => Ok(directive),
                Some(Part::Invalid(text)) => Err(text),
            };
            call.check_halt()?;
            call.check(self.number <= self.arguments, self.number, "no value")?;
            let directive = directive.map_err(|text| call.error(Directive::fault(text)))?;
            if directive.conversion == Conversion::Text && shown.take().is_none() {
                let value = call.arg(self.number);
                if !call.objects.metamethod(value, Event::ToString).is_nil() {
                    return Ok(false);
                }
            }
            self.convert(call, &directive)?;
            self.number += 1;
        }
    }

    #[inline(always)]
    fn convert(&mut self, call: &mut Call, directive: &Directive) -> Result<(), Pending> {
        let (number, value) = (self.number, call.arg(self.number));
        match directive.conversion {
            Conversion::Integer => directive.write_integer(self.result.room(call, MAX_ITEM)?, call.integer(number)?),
            Conversion::Text if !directive.has_modifiers() && self.result.append_text(call, value)? => {}
            Conversion::Text => {
                let text = value.as_string().unwrap_or_else(|| plain_text(call, value));
                call.set_arg(number, text);
                call.check(
                    !directive.has_modifiers() || text.find(b"\0", 0).is_none(),
                    number,
                    "string contains zeros",
                )?;
                directive.write_text(self.result.room(call, text.bytes().len() + MAX_ITEM)?, text.bytes());
            }
            Conversion::Float => directive.write_float(self.result.room(call, MAX_ITEM)?, call.float(number)?),
            _ => self.convert_rare(call, directive)?,
        }
        Ok(())
    }

    /// `%c`, `%p` and `%q`. With these out of line, the others are told apart by comparisons and not by an indirect jump.
    #[inline(never)]
    fn convert_rare(&mut self, call: &mut Call, directive: &Directive) -> Result<(), Pending> {
        let (number, value) = (self.number, call.arg(self.number));
        let out = self.result.room(call, MAX_ITEM)?;
        match (directive.conversion, value.kind()) {
            (Conversion::Byte, _) => directive.write_text(out, &[call.integer(number)? as u8]),
            (Conversion::Pointer, _) => match value.to_pointer() {
                Some(address) => directive.write_text_with(out, |out| format::write_address(out, address)),
                None => directive.write_text(out, b"(null)"),
            },
            (_, Kind::String(string)) => {
                let out = self.result.room(call, format::string_literal_size(string.bytes()))?;
                format::write_string_literal(out, string.bytes());
            }
            (_, Kind::Nil) => out.extend_from_slice(b"nil"),
            (_, Kind::Boolean(boolean)) => out.extend_from_slice(if boolean { b"true" } else { b"false" }),
            _ => match value.as_number() {
                Some(literal) => format::write_number_literal(out, literal),
                None => return Err(call.bad_argument(number, "value has no literal form")),
            },
        }
        Ok(())
    }
}
