//! What `tostring` has lately made of objects, such as `table: 0x55d0c3a4b2a0`. Scripts use that as an identity, and so ask again
//! and again.

use super::Objects;
use crate::heap::Gc;
use crate::object::{Event, HashPart, LuaStr, Table, Value};
use crate::packed;
use crate::text::format::write_address;

const PLACES: usize = 256;

/// A cache by address. It has no room until it is first used, and every collection empties it.
#[derive(Default)]
pub(super) struct AddressNames(Vec<Option<(Value, Gc<LuaStr>)>>);

impl AddressNames {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}

impl Objects {
    /// `tostring` of a table, if its class shows that no metamethod has a say.
    #[inline]
    pub fn try_table_name(&mut self, table: Gc<Table>) -> Option<Gc<LuaStr>> {
        let class = self.shapes.class_of(table.shape());
        (class.lacks(Event::ToString) && class.lacks(Event::Name)).then(|| self.address_name(table.into()))
    }

    /// The type of an object and its address.
    #[inline]
    pub(crate) fn address_name(&mut self, object: Value) -> Gc<LuaStr> {
        let index = (object.bits().wrapping_mul(HashPart::MULTIPLIER) >> (u64::BITS - PLACES.ilog2())) as usize;
        match self.address_names.0.get(index) {
            Some(&Some((named, name))) if named.is_identical(object) => name,
            _ => {
                let name = self.name_with_address(object.type_name().as_bytes(), object);
                self.address_names.0.resize(PLACES, None);
                self.address_names.0[index] = Some((object, name));
                name
            }
        }
    }

    /// The same with another name for its type.
    pub(crate) fn name_with_address(&mut self, name: &[u8], object: Value) -> Gc<LuaStr> {
        self.compose_string(|_, text| {
            packed::append(text, &name[..name.len().min(1 << 30)]);
            text.extend_from_slice(b": ");
            write_address(text, object.to_pointer().unwrap_or(0));
        })
    }
}
