//! `#[userdata_impl]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Error, FnArg, GenericArgument, ImplItem, ItemImpl, Pat, PatType, PathArguments, Result, Signature, Type,
    TypeReference,
};

use crate::attributes::{Settings, conditions, documentation, is_ours};

pub fn expand(mut block: ItemImpl) -> Result<TokenStream> {
    if let Some((_, path, _)) = &block.trait_ {
        return Err(Error::new_spanned(path, "userdata_impl is for an inherent impl block"));
    }
    let api = crate::api();
    let mut members = Vec::new();
    for item in &mut block.items {
        let (attributes, member, name, parameters) = match item {
            ImplItem::Fn(item) => {
                let flags = ["infallible", "getter", "setter", "field", "meta"];
                let settings = Settings::parse(&item.sig.ident, &item.attrs, &flags)?;
                let member = (!settings.has("skip")).then(|| function(&api, &item.sig, &settings)).transpose()?;
                (&mut item.attrs, member, settings.name, call(&api, &item.sig, false).names)
            }
            ImplItem::Const(item) => {
                let (settings, ident) = (Settings::parse(&item.ident, &item.attrs, &["field", "meta"])?, &item.ident);
                let member = (!settings.has("skip")).then(|| constant(&api, &settings, &quote!(Self::#ident)));
                (&mut item.attrs, member, settings.name, Vec::new())
            }
            _ => continue,
        };
        let (conditions, text) = (conditions(attributes), documentation(attributes));
        let document = quote!(registry.document(#name, #text, &[#(#parameters),*]););
        members.extend(member.map(|member| quote!(#(#conditions)* { #member #document })));
        attributes.retain(|attribute| !is_ours(attribute));
    }
    let ty = &block.self_ty;
    let has_arguments =
        matches!(&**ty, Type::Path(path) if path.path.segments.iter().any(|segment| !segment.arguments.is_none()));
    if block.generics.params.is_empty() && !has_arguments {
        // The members name `Self`, so they lie in an impl, of a trait that no other block can see.
        let conditions = conditions(&block.attrs);
        return Ok(quote! {
            #block

            #(#conditions)*
            const _: () = {
                trait __Block: Sized {
                    fn __register_block(registry: &mut #api::UserDataRegistry<Self>);
                }

                impl __Block for #ty {
                    #[allow(unused_variables)]
                    fn __register_block(registry: &mut #api::UserDataRegistry<Self>) {
                        #(#members)*
                    }
                }

                #api::userdata::impl_blocks::submit!(#api::userdata::impl_blocks::ImplBlock(|registry| {
                    <#ty as #api::userdata::impl_blocks::HasImplBlocks>::register_block(registry, __Block::__register_block)
                }));
            };
        });
    }
    // Nothing can be registered ahead for each instance of a generic type, so that has one block, which is found by name.
    block.items.push(syn::parse_quote! {
        #[doc(hidden)]
        pub(crate) fn __register_lua_methods(registry: &mut #api::UserDataRegistry<Self>) {
            #(#members)*
        }
    });
    Ok(quote!(#block))
}

fn constant(api: &TokenStream, settings: &Settings, value: &TokenStream) -> TokenStream {
    let (name, add) = (&settings.name, if settings.has("meta") { quote!(add_meta_field) } else { quote!(add_field) });
    quote!(#api::UserDataFields::#add(registry, #name, #value);)
}

#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    None,
    Shared,
    Mutable,
    Owned,
}

/// A function's parameters, sorted into those that the runtime supplies and those that the script does.
struct Call {
    receiver: Receiver,
    /// The pattern and the type of each of the script's arguments.
    inputs: Vec<(TokenStream, TokenStream)>,
    /// What the source calls each, or nothing if it has a pattern instead.
    names: Vec<String>,
    expression: TokenStream,
}

fn call(api: &TokenStream, signature: &Signature, is_infallible: bool) -> Call {
    let (mut receiver, mut inputs, mut arguments) = (Receiver::None, Vec::new(), Vec::new());
    let (is_async, mut names) = (signature.asyncness.is_some(), Vec::new());
    for (index, input) in signature.inputs.iter().enumerate() {
        let name = format_ident!("argument_{index}");
        let (pattern, ty, argument) = match input {
            FnArg::Receiver(this) => {
                receiver = match &*this.ty {
                    Type::Reference(reference) if reference.mutability.is_some() => Receiver::Mutable,
                    Type::Reference(_) => Receiver::Shared,
                    _ => Receiver::Owned,
                };
                // An async method is given a guard, which it keeps while it waits.
                arguments.push(match receiver {
                    Receiver::Shared if is_async => quote!(&*this),
                    Receiver::Mutable if is_async => quote!(&mut *this),
                    _ => quote!(this),
                });
                continue;
            }
            FnArg::Typed(input) => match (&*input.ty, optional_reference(&input.ty)) {
                (Type::Reference(reference), _) if is_named(&reference.elem, "Lua") => {
                    arguments.push(if is_async { quote!(&_lua) } else { quote!(_lua) });
                    continue;
                }
                (Type::Reference(reference), _) => {
                    let (mutability, holder) = (reference.mutability, holder(api, reference));
                    (quote!(#mutability #name), holder, quote!(&#mutability *#name))
                }
                (_, Some(reference)) => {
                    let (mutability, holder) = (reference.mutability, holder(api, reference));
                    let borrow = if mutability.is_some() { quote!(as_deref_mut) } else { quote!(as_deref) };
                    (quote!(#mutability #name), quote!(::core::option::Option<#holder>), quote!(#name.#borrow()))
                }
                (ty, None) if is_async && is_named(ty, "Lua") => {
                    arguments.push(quote!(_lua));
                    continue;
                }
                (ty, None) => (quote!(#name), quote!(#ty), quote!(#name)),
            },
        };
        inputs.push((pattern, ty));
        names.push(name_of(input).unwrap_or_default());
        arguments.push(argument);
    }
    let ident = &signature.ident;
    let wait = is_async.then(|| quote!(.await));
    let expression = quote!(Self::#ident(#(#arguments),*) #wait);
    Call {
        receiver,
        inputs,
        names,
        expression: if is_infallible { quote!(#api::Result::Ok(#expression)) } else { expression },
    }
}

fn name_of(parameter: &FnArg) -> Option<String> {
    let FnArg::Typed(PatType { pat, .. }) = parameter else { return None };
    let Pat::Ident(pattern) = &**pat else { return None };
    Some(pattern.ident.unraw().to_string().trim_start_matches('_').to_owned())
}

/// The type that converts from Lua and lends what a parameter refers to.
fn holder(api: &TokenStream, reference: &TypeReference) -> TokenStream {
    match &*reference.elem {
        target if reference.mutability.is_some() => quote!(#api::UserDataRefMut<#target>),
        target if is_named(target, "str") => quote!(#api::BorrowedStr),
        Type::Slice(_) => quote!(#api::BorrowedBytes),
        target => quote!(#api::UserDataRef<#target>),
    }
}

/// The reference in an `Option<&T>`.
fn optional_reference(ty: &Type) -> Option<&TypeReference> {
    let Type::Path(path) = ty else { return None };
    let option = path.path.segments.last().filter(|segment| segment.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &option.arguments else { return None };
    if let GenericArgument::Type(Type::Reference(reference)) = arguments.args.first()? { Some(reference) } else { None }
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|segment| segment.ident == name))
}

fn function(api: &TokenStream, signature: &Signature, settings: &Settings) -> Result<TokenStream> {
    let refuse = |message: &str| Err(Error::new_spanned(signature, message));
    let is_async = signature.asyncness.is_some();
    if is_async && ["getter", "setter", "field"].iter().any(|role| settings.has(role)) {
        return refuse("a getter, a setter or a field cannot be async");
    }
    let Call { receiver, inputs, expression, .. } =
        call(api, signature, settings.has("infallible") || settings.has("field"));
    let (name, is_meta) = (&settings.name, settings.has("meta"));
    let (patterns, types): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
    let add = match (["getter", "setter", "field"].map(|role| settings.has(role)), receiver, &patterns[..]) {
        ([true, false, false], Receiver::Shared, []) if !is_meta => {
            return Ok(quote!(#api::UserDataFields::add_field_method_get(registry, #name, |_lua, this| #expression);));
        }
        ([false, true, false], Receiver::Shared | Receiver::Mutable, [pattern]) if !is_meta => {
            let setter = quote!(|_lua, this, #pattern: #(#types)*| #expression);
            return Ok(quote!(#api::UserDataFields::add_field_method_set(registry, #name, #setter);));
        }
        ([false, false, true], Receiver::None, []) => {
            let make = quote!(|_lua: &#api::Lua| #api::IntoLua::into_lua(#expression?, _lua));
            return Ok(constant(api, settings, &quote!(#api::Deferred(#make))));
        }
        ([true, false, false], ..) => return refuse("a getter takes &self and nothing from Lua, and is not meta"),
        ([false, true, false], ..) => return refuse("a setter takes &mut self and one value, and is not meta"),
        ([false, false, true], ..) => return refuse("a field takes no self and nothing from Lua"),
        ([false, false, false], Receiver::Owned, _) if is_meta => {
            return refuse("a metamethod cannot take self by value");
        }
        ([false, false, false], Receiver::None, _) => "function",
        ([false, false, false], Receiver::Shared, _) => "method",
        ([false, false, false], Receiver::Mutable, _) => "method_mut",
        ([false, false, false], Receiver::Owned, _) => "method_once",
        _ => return refuse("a function is at most one of getter, setter and field"),
    };
    let add = format_ident!("add_{}{}{add}", if is_async { "async_" } else { "" }, if is_meta { "meta_" } else { "" });
    let mutable = (is_async && receiver == Receiver::Mutable).then(|| quote!(mut));
    let this = (receiver != Receiver::None).then(|| quote!(#mutable this,));
    let expression = if is_async { quote!(async move { #expression }) } else { expression };
    Ok(quote!(#api::UserDataMethods::#add(registry, #name, |_lua, #this (#(#patterns,)*): (#(#types,)*)| #expression);))
}
