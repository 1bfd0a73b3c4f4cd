//! The names of Rust types in messages.

/// `Vec<String>` for `alloc::vec::Vec<alloc::string::String>`. Lifetimes are left out too.
pub(crate) fn short_type_name<T: ?Sized>() -> String {
    shorten(std::any::type_name::<T>())
}

pub(super) fn shorten(type_name: &str) -> String {
    let is_separator = |character: char| !character.is_alphanumeric() && !matches!(character, '_' | ':' | '{' | '}');
    let name: String = type_name.split_inclusive(is_separator).filter_map(|path| path.rsplit("::").next()).collect();
    name.replace("'_, ", "").replace("<'_>", "")
}

/// The host type in a parameter such as `Option<UserDataRef<T>>`.
pub(super) fn without_wrappers(name: &str) -> &str {
    let wrappers = ["Option<", "UserDataRef<", "UserDataRefMut<", "UserDataOwned<"];
    let inner = wrappers.iter().find_map(|wrapper| name.strip_prefix(wrapper)?.strip_suffix('>'));
    inner.map_or(name, without_wrappers)
}
