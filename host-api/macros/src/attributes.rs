//! `#[lua(...)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Ident, LitStr, Meta, Result};

/// What the `#[lua]` attributes of one item say.
pub struct Settings {
    /// The item's name in Lua.
    pub name: String,
    flags: Vec<&'static str>,
}

impl Settings {
    /// Reads the attributes of `item`, which may have a name, `skip`, and the flags that are `allowed`.
    pub fn parse(item: &Ident, attributes: &[Attribute], allowed: &[&'static str]) -> Result<Self> {
        let mut settings = Self { name: item.unraw().to_string(), flags: Vec::new() };
        for attribute in
            attributes.iter().filter(|attribute| is_ours(attribute) && !matches!(attribute.meta, Meta::Path(_)))
        {
            attribute.parse_nested_meta(|setting| {
                if setting.path.is_ident("name") {
                    settings.name = setting.value()?.parse::<LitStr>()?.value();
                    return Ok(());
                }
                let flag = allowed.iter().chain(&["skip"]).find(|flag| setting.path.is_ident(flag));
                let expected = || setting.error(format!("expected one of: name, skip, {}", allowed.join(", ")));
                settings.flags.push(flag.ok_or_else(expected)?);
                Ok(())
            })?;
        }
        Ok(settings)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }
}

pub fn is_ours(attribute: &Attribute) -> bool {
    attribute.path().is_ident("lua")
}

/// The `#[cfg]` attributes of an item, which its registration must share.
pub fn conditions(attributes: &[Attribute]) -> Vec<Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg")).cloned().collect()
}

/// An expression for the doc comment of an item, with a line break after each line.
pub fn documentation(attributes: &[Attribute]) -> TokenStream {
    let comments = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines = comments.filter_map(|comment| Some(&comment.meta.require_name_value().ok()?.value));
    quote!(::core::concat!(#(#lines, "\n"),*))
}
