//! What a search learns from parsing a file, without building it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use serde::de::IgnoredAny;
use syn::spanned::Spanned;
use syn::visit::Visit;

use crate::guard::inspect_rust;

/// The shape of a Rust file.
#[derive(Default)]
pub(super) struct Outline {
    /// The names of its top-level items and methods that other modules can use.
    pub public_names: BTreeSet<String>,
    /// The name and the lines of each function, counted from 0.
    pub functions: Vec<(String, Range<usize>)>,
}

impl Outline {
    /// The error completes a sentence about the file.
    pub fn of(text: &str) -> Result<Self, String> {
        inspect_rust(text.as_bytes(), |file| {
            let mut outline = Self::default();
            outline.visit_file(file);
            outline
        })
    }

    fn add_name(&mut self, visibility: &syn::Visibility, name: &syn::Ident) {
        if !matches!(visibility, syn::Visibility::Inherited) {
            self.public_names.insert(name.to_string());
        }
    }

    fn add_function(&mut self, signature: &syn::Signature, body: &syn::Block) {
        let start = signature.fn_token.span().start().line;
        let lines = start - 1..body.brace_token.span.close().end().line;
        self.functions.push((signature.ident.to_string(), lines));
    }
}

impl Visit<'_> for Outline {
    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.add_name(&function.vis, &function.sig.ident);
        self.add_function(&function.sig, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.add_name(&function.vis, &function.sig.ident);
        self.add_function(&function.sig, &function.block);
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        function.default.iter().for_each(|body| self.add_function(&function.sig, body));
    }

    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        self.add_name(&item.vis, &item.ident);
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        self.add_name(&item.vis, &item.ident);
    }
}

/// Why `text` is not valid for a file of this kind. Kinds that are not known always pass.
pub(super) fn parse_error(path: &str, text: &str) -> Option<String> {
    let invalid = |error: &dyn Display| format!("does not parse ({error})");
    match path.rsplit_once('.')?.1 {
        "rs" => Outline::of(text).err(),
        "toml" => text.parse::<toml::Table>().err().map(|error| invalid(&error)),
        "json" => serde_json::from_str::<IgnoredAny>(text).err().map(|error| invalid(&error)),
        _ => None,
    }
}

/// Whether `new` looks like a piece of `old` rather than a rewrite of all of it.
pub(super) fn is_fragment(path: &str, old: &str, new: &str) -> bool {
    let outlines = || Outline::of(old).ok().zip(Outline::of(new).ok());
    match path.ends_with(".rs").then(outlines).flatten() {
        Some((before, after)) if !before.public_names.is_empty() => {
            old.lines().count() >= 40
                && new.len() < old.len() / 2
                && !before.public_names.is_subset(&after.public_names)
        }
        _ => old.lines().count() >= 100 && new.len() < old.len() / 5,
    }
}
