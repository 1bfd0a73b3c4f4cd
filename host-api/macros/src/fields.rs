//! `#[derive(UserData)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Result, Type};

use crate::attributes::{Settings, documentation};

/// Whether it is one of the types that implement `Plain`.
fn is_plain(ty: &Type) -> bool {
    let names = ["bool", "u8", "i32", "u32", "i64", "u64", "isize", "usize", "f32", "f64"];
    matches!(ty, Type::Path(path) if names.iter().any(|name| path.path.is_ident(name)))
}

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let fields = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(_) => Vec::new(),
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "a union cannot derive UserData")),
    };
    let api = crate::api();
    let text = documentation(&input.attrs);
    let mut members = vec![quote!(registry.document_type(#text);)];
    for (field, ident) in fields.into_iter().filter_map(|field| Some((field, field.ident.as_ref()?))) {
        let settings = Settings::parse(ident, &field.attrs, &["get", "set"])?;
        let (name, ty) = (&settings.name, &field.ty);
        let allows = |access, other| !settings.has("skip") && (settings.has(access) || !settings.has(other));
        let text = documentation(&field.attrs);
        members.extend((!settings.has("skip")).then(|| quote!(registry.document(#name, #text, &[]);)));
        if is_plain(ty) {
            let accesses = [(false, allows("get", "set")), (true, allows("set", "get"))];
            members.extend(accesses.into_iter().filter(|access| access.1).map(|(is_written, _)| {
                quote! { unsafe { registry.add_plain_field::<#ty>(#name, ::core::mem::offset_of!(Self, #ident), #is_written) }; }
            }));
            continue;
        }
        if allows("get", "set") {
            members.push(quote! {
                #api::UserDataFields::add_field_method_get(registry, #name, |_, this| {
                    #api::Result::Ok(::core::clone::Clone::clone(&this.#ident))
                });
            });
        }
        if allows("set", "get") {
            members.push(quote! {
                #api::UserDataFields::add_field_method_set(registry, #name, |_, this, value: #ty| {
                    this.#ident = value;
                    #api::Result::Ok(())
                });
            });
        }
    }
    let (ident, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    if input.generics.params.is_empty() {
        return Ok(quote! {
            impl #api::userdata::impl_blocks::HasImplBlocks for #ident {}

            impl #api::UserData for #ident {
                fn register(registry: &mut #api::UserDataRegistry<Self>) {
                    #(#members)*
                    #api::userdata::impl_blocks::HasImplBlocks::register_blocks(registry);
                }
            }
        });
    }
    Ok(quote! {
        impl #parameters #api::UserData for #ident #arguments #bounds {
            fn register(registry: &mut #api::UserDataRegistry<Self>) {
                // `userdata_impl` defines an inherent function of this name, which hides the trait's.
                #[allow(dead_code)]
                trait WithoutMethods: Sized {
                    fn __register_lua_methods(_: &mut #api::UserDataRegistry<Self>) {}
                }
                impl<T> WithoutMethods for T {}

                #(#members)*
                Self::__register_lua_methods(registry);
            }
        }
    })
}
