//! The rules that need the syntax tree: tests, comparisons and fields.

use std::mem::take;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use super::Use;
use super::names::{Names, parts_of};
use super::source::{idents, is_punct, name_of};
use crate::job::Rule;

/// `names` describe the side that `file` is on, and `base` the package before the change.
pub(super) fn uses(file: &syn::File, names: &Names, base: &Names) -> Vec<Use> {
    let mut finder =
        Items { names, base, modules: Vec::new(), private: Vec::new(), uses: Vec::new() };
    file.items.iter().for_each(|item| finder.note_if_private(item));
    finder.visit_file(file);
    finder.uses
}

/// Whether an item with these attributes is a test, or is compiled only for tests.
pub fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        syn::Meta::List(list) if list.path.is_ident("cfg") => {
            list.parse_args().is_ok_and(|condition| needs_test(&condition))
        }
        other => other.path().segments.last().is_some_and(|last| {
            ["test", "bench", "rstest", "test_case", "quickcheck"].contains(&&*name_of(&last.ident))
        }),
    })
}

fn needs_test(condition: &syn::Meta) -> bool {
    type Conditions = syn::punctuated::Punctuated<syn::Meta, syn::Token![,]>;
    match condition {
        syn::Meta::Path(path) => path.is_ident("test") || path.is_ident("doctest"),
        syn::Meta::List(list) if list.path.is_ident("all") => list
            .parse_args_with(Conditions::parse_terminated)
            .is_ok_and(|conditions| conditions.iter().any(needs_test)),
        _ => false,
    }
}

fn declares_tests(tokens: &TokenStream) -> bool {
    let text = tokens.to_string();
    text.contains("# [test]") || text.contains("# [bench]")
}

/// A macro may write a library's code beside its tests. This leaves out the bodies of its `impl` blocks
/// and public functions, but for those in a test or a test module.
fn without_library_code(tokens: TokenStream) -> TokenStream {
    let (mut kept, mut is_test, mut is_library) = (Vec::<TokenTree>::new(), false, false);
    for token in tokens {
        match &token {
            TokenTree::Group(attribute) if attribute.delimiter() == Delimiter::Bracket => {
                is_test |=
                    idents(attribute.stream()).iter().any(|it| it == "test" || it == "bench");
            }
            TokenTree::Group(body) if body.delimiter() == Delimiter::Brace => {
                let (was_test, was_library) = (take(&mut is_test), take(&mut is_library));
                if !was_test {
                    let is_left_out = was_library && !declares_tests(&body.stream());
                    let inner = if is_left_out { TokenStream::new() } else { body.stream() };
                    kept.push(Group::new(Delimiter::Brace, without_library_code(inner)).into());
                    continue;
                }
            }
            TokenTree::Ident(word) => {
                let is_public = kept.last().is_some_and(|last| last.to_string() == "pub");
                is_library |= word == "impl" || (word == "fn" && is_public);
            }
            other if is_punct(Some(other), ';') => (is_test, is_library) = (false, false),
            _ => {}
        }
        kept.push(token);
    }
    TokenStream::from_iter(kept)
}

struct Items<'a> {
    names: &'a Names,
    base: &'a Names,
    modules: Vec<String>,
    /// The types in this file that are not `pub`.
    private: Vec<String>,
    uses: Vec<Use>,
}

impl Items<'_> {
    fn push(&mut self, rule: Rule, node: &impl ToTokens, what: String) {
        let key = format!("{} {}", self.modules.join("::"), node.to_token_stream());
        self.uses.push(Use { rule, key, line: node.span().start().line, what });
    }

    fn note_if_private(&mut self, item: &syn::Item) {
        if let syn::Item::Struct(syn::ItemStruct { vis, ident, .. })
        | syn::Item::Enum(syn::ItemEnum { vis, ident, .. }) = item
            && !matches!(vis, syn::Visibility::Public(_))
        {
            self.private.push(name_of(ident));
        }
    }

    fn is_test(&self, item: &syn::Item) -> bool {
        let attributes = match item {
            syn::Item::Const(item) => &item.attrs,
            syn::Item::Enum(item) => &item.attrs,
            syn::Item::ExternCrate(item) => &item.attrs,
            syn::Item::Fn(item) => &item.attrs,
            syn::Item::Impl(item) => &item.attrs,
            syn::Item::Mod(item) => &item.attrs,
            syn::Item::Static(item) => &item.attrs,
            syn::Item::Struct(item) => &item.attrs,
            syn::Item::Trait(item) => &item.attrs,
            syn::Item::Type(item) => &item.attrs,
            syn::Item::Use(item) => &item.attrs,
            syn::Item::Macro(item) => {
                let name = item.mac.path.segments.last().map(|last| name_of(&last.ident));
                let bodies = name.and_then(|name| self.names.macros.get(&name));
                if bodies.into_iter().flatten().chain([&item.mac.tokens]).any(declares_tests) {
                    return true;
                }
                &item.attrs
            }
            _ => return false,
        };
        is_test_only(attributes)
    }

    /// A private type that the change brings in, such as a heap's entry, may compare as it likes:
    /// no existing assertion names it.
    fn is_new_helper(&self, item: &syn::ItemImpl, compared: &syn::Path) -> bool {
        let with_itself = compared.segments.iter().all(|segment| segment.arguments.is_none());
        let name = parts_of(&item.self_ty).into_iter().next().unwrap_or_default();
        with_itself && self.private.contains(&name) && !self.base.is_type(&name)
    }
}

impl Visit<'_> for Items<'_> {
    fn visit_item(&mut self, item: &syn::Item) {
        if self.is_test(item) {
            let what = match item {
                syn::Item::Fn(function) => format!("the test `{}`", function.sig.ident),
                syn::Item::Mod(module) => format!("the test module `{}`", module.ident),
                _ => "test code".to_owned(),
            };
            // A module's tests are listed one by one, so that a person can add one without a note.
            match item {
                syn::Item::Mod(module @ syn::ItemMod { content: Some((_, items)), .. }) => {
                    let header = syn::ItemMod { content: None, ..module.clone() };
                    self.push(Rule::Tests, &header, what.clone());
                    self.modules.push(name_of(&module.ident));
                    items
                        .iter()
                        .for_each(|item| self.push(Rule::Tests, item, format!("code in {what}")));
                    self.modules.pop();
                }
                syn::Item::Macro(written) if !is_test_only(&written.attrs) => {
                    let mut tests = written.clone();
                    tests.mac.tokens = without_library_code(tests.mac.tokens);
                    self.push(Rule::Tests, &tests, what);
                }
                _ => self.push(Rule::Tests, item, what),
            }
            return;
        }
        self.note_if_private(item);
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.modules.push(name_of(&module.ident));
        visit::visit_item_mod(self, module);
        self.modules.pop();
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if is_test_only(&function.attrs) {
            self.push(Rule::Tests, function, format!("the test helper `{}`", function.sig.ident));
        } else {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let Some((path, _)) = &item.trait_
            && let Some(last) = path.segments.last()
        {
            let meanings = self.names.reachable(&[name_of(&last.ident)]);
            let compared =
                ["PartialEq", "PartialOrd"].into_iter().find(|name| meanings.contains(*name));
            if let Some(compared) = compared.filter(|_| !self.is_new_helper(item, path)) {
                let what =
                    format!("a hand-written `{compared}` for `{}`", item.self_ty.to_token_stream());
                self.push(Rule::Assertions, item, what);
            }
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_field(&mut self, field: &syn::Field) {
        let spelled_out = idents(field.ty.to_token_stream()).iter().any(|part| part == "cell");
        if spelled_out || self.names.has_cell(&parts_of(&field.ty)) {
            let name = field.ident.as_ref().map_or(String::new(), |name| format!(" `{name}`"));
            let what = format!("a field{name} that can change behind a shared reference");
            let key = field.ty.to_token_stream().to_string();
            self.uses.push(Use {
                rule: Rule::Memoization,
                key,
                line: field.ty.span().start().line,
                what,
            });
        }
    }
}
