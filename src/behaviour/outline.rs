//! The functions, constants and macros of a source file, and the names that each mentions.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use crate::guard::{inspect_rust, is_test_only};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Function,
    /// It may run only in the compiler, where nothing counts it.
    ConstFunction,
    /// A constant, a static or a macro. It runs only as a part of what uses it.
    Definition,
}

#[derive(Debug)]
pub struct Item {
    pub name: String,
    pub kind: Kind,
    pub lines: RangeInclusive<usize>,
    /// Its words, and the names of the files that its strings may stand for.
    pub mentions: BTreeSet<String>,
}

/// Tests are left out. A file that does not parse has no items.
pub fn items(source: &[u8]) -> Vec<Item> {
    let find = |file: &syn::File| {
        let mut finder = Finder(Vec::new());
        finder.visit_file(file);
        finder.0
    };
    inspect_rust(source, find).unwrap_or_default()
}

fn mentions(tokens: TokenStream) -> BTreeSet<String> {
    let of_token = |token| match token {
        TokenTree::Group(group) => Vec::from_iter(mentions(group.stream())),
        TokenTree::Ident(word) => vec![word.to_string()],
        TokenTree::Literal(literal) => match syn::Lit::new(literal) {
            syn::Lit::Str(text) => Vec::from_iter(text.value().rsplit('/').next().map(Into::into)),
            _ => Vec::new(),
        },
        TokenTree::Punct(_) => Vec::new(),
    };
    tokens.into_iter().flat_map(of_token).collect()
}

struct Finder(Vec<Item>);

impl Finder {
    fn add(&mut self, name: String, kind: Kind, start: Span, body: &impl ToTokens) {
        let lines = start.start().line..=body.span().end().line;
        self.0.push(Item { name, kind, lines, mentions: mentions(body.to_token_stream()) });
    }

    fn add_function(&mut self, signature: &syn::Signature, body: &syn::Block) {
        let kind = if signature.constness.is_some() { Kind::ConstFunction } else { Kind::Function };
        self.add(signature.ident.to_string(), kind, signature.span(), body);
        self.visit_block(body);
    }

    fn add_definition(&mut self, name: &syn::Ident, value: &impl ToTokens) {
        self.add(name.to_string(), Kind::Definition, name.span(), value);
    }

    /// What a macro holds has no syntax tree, so a function there is a `fn`, a name and then a block.
    fn add_functions_among(&mut self, tokens: TokenStream) {
        let (mut keyword, mut name) = (None, None);
        for token in tokens {
            match token {
                TokenTree::Ident(word) if word == "fn" => keyword = Some(word.span()),
                TokenTree::Ident(word) if keyword.is_some() && name.is_none() => {
                    name = Some(word.to_string());
                }
                TokenTree::Punct(end) if end.as_char() == ';' => (keyword, name) = (None, None),
                // The type of a function pointer has no name.
                TokenTree::Group(_) if keyword.is_some() && name.is_none() => keyword = None,
                TokenTree::Group(group) => {
                    if group.delimiter() == Delimiter::Brace
                        && let Some((start, name)) = keyword.take().zip(name.take())
                    {
                        self.add(name, Kind::Function, start, &group);
                    }
                    self.add_functions_among(group.stream());
                }
                _ => {}
            }
        }
    }
}

impl Visit<'_> for Finder {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if !is_test_only(&module.attrs) {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        if !is_test_only(&function.attrs) {
            self.add_function(&function.sig, &function.block);
        }
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_test_only(&function.attrs) {
            self.add_function(&function.sig, &function.block);
        }
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if let Some(body) = &function.default {
            self.add_function(&function.sig, body);
        }
    }

    fn visit_item_const(&mut self, constant: &syn::ItemConst) {
        self.add_definition(&constant.ident, &constant.expr);
        visit::visit_item_const(self, constant);
    }

    fn visit_impl_item_const(&mut self, constant: &syn::ImplItemConst) {
        self.add_definition(&constant.ident, &constant.expr);
    }

    fn visit_item_static(&mut self, variable: &syn::ItemStatic) {
        self.add_definition(&variable.ident, &variable.expr);
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        if is_test_only(&item.attrs) {
            return;
        }
        if let Some(name) = &item.ident {
            self.add_definition(name, &item.mac.tokens);
        }
        self.visit_macro(&item.mac);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.add_functions_among(invocation.tokens.clone());
    }
}
