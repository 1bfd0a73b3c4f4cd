//! `chunk!`.

use proc_macro::{Delimiter, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

/// Lua text that is rebuilt from Rust tokens, with their lines and their adjacency.
#[derive(Default)]
struct Source {
    text: String,
    captures: Vec<Ident>,
    /// The line and column where the last token ended.
    end: Option<(usize, usize)>,
    is_joint: bool,
    is_in_comment: bool,
}

impl Source {
    fn write(&mut self, text: &str, span: Span) {
        match self.end {
            Some((line, _)) if span.line() > line => {
                self.text.extend(std::iter::repeat_n('\n', span.line() - line));
                self.is_in_comment = false;
            }
            Some(end) if !self.is_joint && end != (span.line(), span.column()) => self.text.push(' '),
            _ => {}
        }
        self.text.push_str(text);
        self.is_in_comment |= self.text.ends_with("--");
        (self.end, self.is_joint) = (Some((span.end().line(), span.end().column())), false);
    }

    fn write_all(&mut self, tokens: TokenStream) -> Result<()> {
        let mut tokens = tokens.into_iter();
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Group(group) => {
                    let (open, close) = match group.delimiter() {
                        Delimiter::Parenthesis => ("(", ")"),
                        Delimiter::Brace => ("{", "}"),
                        Delimiter::Bracket => ("[", "]"),
                        Delimiter::None => ("", ""),
                    };
                    self.write(open, group.span_open());
                    self.write_all(group.stream())?;
                    self.write(close, group.span_close());
                }
                TokenTree::Punct(mark) if mark == '$' => {
                    self.write("", mark.span());
                    if !self.is_in_comment {
                        self.capture(tokens.next(), mark.span())?;
                    }
                }
                TokenTree::Punct(mark) => {
                    self.write(&mark.to_string(), mark.span());
                    self.is_joint = mark.spacing() == Spacing::Joint;
                }
                token => self.write(&token.to_string(), token.span()),
            }
        }
        Ok(())
    }

    fn capture(&mut self, token: Option<TokenTree>, mark: Span) -> Result<()> {
        let Some(TokenTree::Ident(variable)) = token else {
            return Err(Error::new(mark.into(), "`$` must be followed by the name of a Rust variable"));
        };
        let name = variable.to_string();
        self.write(&name, variable.span());
        if !self.captures.iter().any(|captured| captured.to_string() == name) {
            self.captures.push(variable);
        }
        Ok(())
    }
}

pub fn expand(tokens: TokenStream) -> Result<proc_macro2::TokenStream> {
    let mut source = Source::default();
    source.write_all(tokens)?;
    let (api, Source { text, captures, .. }) = (crate::api(), source);
    if captures.is_empty() {
        return Ok(quote!(#text));
    }
    let names: Vec<_> = captures.iter().map(Ident::to_string).collect();
    let variables =
        captures.into_iter().map(|name| proc_macro2::TokenStream::from(TokenStream::from(TokenTree::from(name))));
    let table = proc_macro2::Ident::new("table", proc_macro2::Span::mixed_site());
    Ok(quote! {
        #api::chunk::WithCaptures::new(#text, move |#table| {
            #(#table.raw_set(#names, #variables)?;)*
            #api::Result::Ok(())
        })
    })
}
