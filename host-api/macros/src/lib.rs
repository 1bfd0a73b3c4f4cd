//! The macros that the `perilune` crate exports under its `macros` feature. They are documented there.

mod attributes;
mod chunk;
mod fields;
mod methods;

use proc_macro::TokenStream;
use proc_macro_crate::{FoundCrate, crate_name};
use quote::{format_ident, quote};
use syn::{DeriveInput, Error, ItemImpl, parse_macro_input};

/// Implements `UserData`.
#[proc_macro_derive(UserData, attributes(lua))]
pub fn derive_user_data(input: TokenStream) -> TokenStream {
    fields::expand(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes the items of an `impl` block members.
#[proc_macro_attribute]
pub fn userdata_impl(arguments: TokenStream, input: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    methods::expand(parse_macro_input!(input as ItemImpl)).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a chunk of Lua code.
#[proc_macro]
pub fn chunk(input: TokenStream) -> TokenStream {
    chunk::expand(input).unwrap_or_else(Error::into_compile_error).into()
}

/// Implements `FromLua`.
#[proc_macro_derive(FromLua)]
pub fn derive_from_lua(input: TokenStream) -> TokenStream {
    let DeriveInput { ident, mut generics, .. } = parse_macro_input!(input as DeriveInput);
    generics.make_where_clause().predicates.push(syn::parse_quote!(Self: ::core::clone::Clone + 'static));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (api, name) = (api(), ident.to_string());
    quote! {
        impl #parameters #api::FromLua for #ident #arguments #bounds {
            const FROM_TYPE: &'static #api::DefinedType = &#api::DefinedType::userdata::<Self>();

            fn from_lua(value: #api::Value, _: &#api::Lua) -> #api::Result<Self> {
                match value {
                    #api::Value::UserData(userdata) => userdata.borrow_scoped(<Self as ::core::clone::Clone>::clone),
                    other => ::core::result::Result::Err(#api::Error::FromLuaConversionError {
                        from: other.type_name(),
                        to: #name.into(),
                        message: ::core::option::Option::None,
                    }),
                }
            }
        }
    }
    .into()
}

/// The path of the `perilune` crate, which a host may have renamed, or may reach through the `mlua` facade.
fn api() -> proc_macro2::TokenStream {
    let name = match crate_name("perilune").or_else(|_| crate_name("mlua")) {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("perilune"),
    };
    quote!(::#name)
}
