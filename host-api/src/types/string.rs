//! Strings.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use bstr::BStr;
use either::Either;

use crate::state::Handle;
use crate::{Error, IntoLua, Result};

/// A Lua string, which holds any bytes. It can be read even after its runtime has closed.
///
/// ```
/// let text = perilune::Lua::new().create_string("moon")?;
/// assert_eq!(text.to_str()?, "moon");
/// # perilune::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct LuaString(pub(crate) Handle);

super::handle_methods!(LuaString);

impl LuaString {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        let string = self.0.raw().as_string().expect("the handle holds a string");
        // SAFETY: the handle keeps the string and its heap, and bytes that have been borrowed neither move nor change.
        unsafe { &*std::ptr::from_ref(string.bytes_on_any_thread()) }
    }

    #[inline]
    pub(crate) fn text(&self) -> Result<&str> {
        self.checked_text().ok_or_else(|| self.encoding_error())
    }

    #[inline]
    pub(crate) fn checked_text(&self) -> Option<&str> {
        let string = self.0.raw().as_string()?;
        // SAFETY: as for `bytes`.
        string.text().map(|text| unsafe { &*std::ptr::from_ref(text) })
    }

    #[cold]
    fn encoding_error(&self) -> Error {
        Error::conversion("string", "&str", str::from_utf8(self.bytes()).err().map(|it| it.to_string()).as_deref())
    }

    /// The text, if it is UTF-8. Nothing is copied.
    #[inline]
    pub fn to_str(&self) -> Result<BorrowedStr> {
        BorrowedStr::new(self.clone())
    }

    /// The bytes. Nothing is copied.
    #[inline]
    pub fn as_bytes(&self) -> BorrowedBytes {
        BorrowedBytes::new(self.clone())
    }

    /// A copy of the bytes, with a zero byte after them.
    pub fn as_bytes_with_nul(&self) -> BorrowedBytes {
        BorrowedBytes(Either::Right([self.bytes(), b"\0"].concat().into()))
    }

    /// A copy of the text, in which bytes that are not UTF-8 are replaced.
    pub fn to_string_lossy(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    /// Shows as [`LuaString::to_string_lossy`], without the copy.
    pub fn display(&self) -> impl fmt::Display + '_ {
        BStr::new(self.bytes())
    }

    /// Bytes that convert to a string, for where there is no `Lua` at hand.
    pub fn wrap(bytes: impl AsRef<[u8]>) -> impl IntoLua {
        bstr::BString::from(bytes.as_ref())
    }
}

/// The text of a [`LuaString`], which it keeps alive.
#[derive(Clone)]
pub struct BorrowedStr(LuaString);

impl BorrowedStr {
    #[inline]
    pub(crate) fn new(string: LuaString) -> Result<Self> {
        string.text()?;
        Ok(Self(string))
    }

    /// A copy of the text, as `str::to_owned` gives.
    pub fn to_owned(&self) -> String {
        String::from(&**self)
    }
}

impl TryFrom<&LuaString> for BorrowedStr {
    type Error = Error;

    fn try_from(string: &LuaString) -> Result<Self> {
        string.to_str()
    }
}

/// The bytes of a [`LuaString`], which it keeps alive.
#[derive(Clone)]
pub struct BorrowedBytes(Either<LuaString, Box<[u8]>>);

impl BorrowedBytes {
    #[inline]
    pub(crate) fn new(string: LuaString) -> Self {
        Self(Either::Left(string))
    }

    /// A copy of the bytes, as a slice's `to_owned` gives.
    pub fn to_owned(&self) -> Vec<u8> {
        self.to_vec()
    }
}

impl From<&LuaString> for BorrowedBytes {
    fn from(string: &LuaString) -> Self {
        string.as_bytes()
    }
}

impl Deref for BorrowedStr {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        // SAFETY: `new` checked the bytes.
        unsafe { str::from_utf8_unchecked(self.0.bytes()) }
    }
}

impl Deref for BorrowedBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_ref().either(LuaString::bytes, |copy| copy)
    }
}

impl<'a> IntoIterator for &'a BorrowedBytes {
    type Item = &'a u8;
    type IntoIter = std::slice::Iter<'a, u8>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for BorrowedStr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&**self, formatter)
    }
}

impl fmt::Debug for LuaString {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match str::from_utf8(self.bytes()) {
            Ok(text) => text.fmt(formatter),
            Err(_) => write!(formatter, "b{:?}", BStr::new(self.bytes())),
        }
    }
}

impl fmt::Debug for BorrowedStr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl fmt::Debug for BorrowedBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

/// Makes a type compare and hash as its content does.
macro_rules! like_content {
    ($($type:ident: $content:ty = |$name:ident| $get:expr;)*) => {$(
        impl AsRef<$content> for $type {
            fn as_ref(&self) -> &$content {
                let $name = self;
                $get
            }
        }

        impl Borrow<$content> for $type {
            fn borrow(&self) -> &$content {
                self.as_ref()
            }
        }

        impl<T: AsRef<$content> + ?Sized> PartialEq<T> for $type {
            fn eq(&self, other: &T) -> bool {
                AsRef::<$content>::as_ref(self) == other.as_ref()
            }
        }

        impl Eq for $type {}

        impl<T: AsRef<$content> + ?Sized> PartialOrd<T> for $type {
            fn partial_cmp(&self, other: &T) -> Option<Ordering> {
                Some(AsRef::<$content>::as_ref(self).cmp(other.as_ref()))
            }
        }

        impl Ord for $type {
            fn cmp(&self, other: &Self) -> Ordering {
                AsRef::<$content>::as_ref(self).cmp(other.as_ref())
            }
        }

        impl Hash for $type {
            fn hash<H: Hasher>(&self, state: &mut H) {
                AsRef::<$content>::as_ref(self).hash(state);
            }
        }
    )*};
}

like_content! {
    LuaString: [u8] = |string| string.bytes();
    BorrowedBytes: [u8] = |bytes| bytes;
    BorrowedStr: str = |text| text;
}
