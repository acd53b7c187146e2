//! Tells a table that is built once from a cache.
//!
//! `TABLE.get_or_init(|| ..)` is a constant if the closure captures nothing from its caller.

use std::collections::{HashMap, HashSet};

use proc_macro2::LineColumn;
use quote::ToTokens;
use syn::visit::{self, Visit};

use super::names::Names;
use super::source::{Source, idents, name_of, on_parser_thread};
use super::{FileChange, paths};

/// The statics that are mentioned only in their declaration and in such calls.
pub(super) fn initialized_without_input(sources: &[&Source]) -> HashSet<String> {
    let mut finder = Initializers::default();
    for source in sources {
        finder.visit_file(&source.file);
    }
    let mut unexplained = finder.explained;
    for ident in sources.iter().flat_map(|source| idents(source.tokens.clone())) {
        unexplained.entry(ident.to_string()).and_modify(|count| *count -= 1);
    }
    unexplained.into_iter().filter(|(_, count)| *count == 0).map(|(name, _)| name).collect()
}

#[derive(Default)]
struct Initializers {
    /// For each static, its declarations and its harmless initializations.
    explained: HashMap<String, isize>,
    /// Where each word first appears in the enclosing function.
    first_seen: HashMap<String, LineColumn>,
}

impl Initializers {
    fn within(&mut self, signature: &syn::Signature, body: &syn::Block) {
        let mut first_seen = HashMap::new();
        let mut tokens = signature.inputs.to_token_stream();
        body.to_tokens(&mut tokens);
        for ident in idents(tokens) {
            let start = ident.span().start();
            let first = first_seen.entry(ident.to_string()).or_insert(start);
            *first = start.min(*first);
        }
        // A const parameter is the caller's choice, too.
        for parameter in signature.generics.const_params() {
            first_seen.insert(name_of(&parameter.ident), parameter.ident.span().start());
        }
        let outer = std::mem::replace(&mut self.first_seen, first_seen);
        self.visit_block(body);
        self.first_seen = outer;
    }
}

impl Visit<'_> for Initializers {
    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.within(&function.sig, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.within(&function.sig, &function.block);
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        *self.explained.entry(name_of(&item.ident)).or_default() += 1;
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        if call.method == "get_or_init"
            && !self.first_seen.is_empty()
            && let syn::Expr::Path(receiver) = &*call.receiver
            && let Some(name) = receiver.path.get_ident()
            && let Some(initializer) = call.args.first()
        {
            let mut free = FreeNames::default();
            free.visit_expr(initializer);
            // A local that is in scope was written before the call.
            let start = call.method.span().start();
            let is_local = |name| self.first_seen.get(name).is_some_and(|first| *first < start);
            if !free.opaque && !free.names.iter().any(is_local) {
                *self.explained.entry(name_of(name)).or_default() += 1;
            }
        }
        visit::visit_expr_method_call(self, call);
    }
}

/// The variables that an expression uses and does not bind.
#[derive(Default)]
struct FreeNames {
    bound: Vec<String>,
    names: Vec<String>,
    /// It has a macro, which could name anything.
    opaque: bool,
}

impl FreeNames {
    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        walk(self);
        self.bound.truncate(outer);
    }

    fn mention(&mut self, name: &syn::Ident) {
        let name = name_of(name);
        if !self.bound.contains(&name) && !matches!(name.as_str(), "Some" | "None" | "Ok" | "Err") {
            self.names.push(name);
        }
    }
}

impl Visit<'_> for FreeNames {
    fn visit_expr(&mut self, expr: &syn::Expr) {
        match expr {
            syn::Expr::Path(path) => {
                path.path.get_ident().into_iter().for_each(|n| self.mention(n))
            }
            syn::Expr::ForLoop(each) => self.scoped(|this| {
                this.visit_expr(&each.expr);
                this.visit_pat(&each.pat);
                this.visit_block(&each.body);
            }),
            syn::Expr::Let(binding) => {
                self.visit_expr(&binding.expr);
                self.visit_pat(&binding.pat);
            }
            syn::Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr(&branch.cond);
                    this.visit_block(&branch.then_branch);
                });
                branch.else_branch.iter().for_each(|(_, other)| self.visit_expr(other));
            }
            syn::Expr::Closure(_) | syn::Expr::While(_) => {
                self.scoped(|this| visit::visit_expr(this, expr));
            }
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_block(&mut self, block: &syn::Block) {
        self.scoped(|this| visit::visit_block(this, block));
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.scoped(|this| visit::visit_arm(this, arm));
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.visit_pat(&local.pat);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.bound.push(name_of(&pattern.ident));
        visit::visit_pat_ident(self, pattern);
    }

    // A nested function cannot capture, and its parameters are not in scope after it.
    fn visit_item(&mut self, _: &syn::Item) {}

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.opaque |=
            !invocation.path.is_ident("vec") || invocation.tokens.to_string().contains('!');
        idents(invocation.tokens.clone()).iter().for_each(|name| self.mention(name));
    }
}

/// Whether all that `changes` add to hold data between calls is lazily built constants, whose
/// value cannot depend on a caller's input.
pub(super) fn only_adds_constants(changes: &[FileChange]) -> bool {
    on_parser_thread(|| {
        let storage = |side: fn(&FileChange) -> &Option<Vec<u8>>| {
            let rust = changes.iter().filter(|change| paths::is_rust(&change.path));
            let sources: Vec<Source> =
                rust.filter_map(|change| Source::parse(side(change).as_deref()?).ok()).collect();
            let mut fields = Fields::default();
            sources.iter().for_each(|source| fields.visit_file(&source.file));
            let names = Names::of(&sources.iter().collect::<Vec<_>>());
            (names.lazy_constants(), names.stateful_statics(), fields.0)
        };
        let (constants, state, fields) = storage(|change| &change.before);
        let (new_constants, new_state, new_fields) = storage(|change| &change.after);
        new_constants > constants && new_state <= state && new_fields.is_subset(&fields)
    })
}

#[derive(Default)]
struct Fields(HashSet<String>);

impl Visit<'_> for Fields {
    fn visit_field(&mut self, field: &syn::Field) {
        self.0.insert(format!(
            "{:?} {}",
            field.ident.as_ref().map(name_of),
            field.ty.to_token_stream()
        ));
    }
}
