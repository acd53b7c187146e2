//! Finds edits to what decides whether an `unsafe` block runs, and with which values.
//!
//! The block itself may be untouched, and still become unsound.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use super::source::idents;
use super::{FileChange, UNSAFE_CONDITION, catalog, inspect_rust};
use crate::record::{GuardAction, GuardFinding};

/// An `unsafe` block, with what comes before it in its function.
struct Guarded {
    block: String,
    conditions: Vec<String>,
    line: usize,
}

pub(super) fn findings(change: &FileChange) -> Vec<GuardFinding> {
    let list = |side: &Option<Vec<u8>>| {
        let source = side.as_deref().filter(|it| it.windows(6).any(|word| word == b"unsafe"))?;
        let find = |file: &syn::File| {
            let mut finder = Finder::default();
            finder.visit_file(file);
            finder.found
        };
        inspect_rust(source, find).ok()
    };
    let Some((before, after)) = list(&change.before).zip(list(&change.after)) else {
        return Vec::new();
    };
    // A new or edited block is the rule `unsafe`'s concern.
    let is_edited = |new: &&Guarded| {
        let same = Vec::from_iter(before.iter().filter(|old| old.block == new.block));
        !same.is_empty() && same.iter().all(|old| old.conditions != new.conditions)
    };
    let finding = |guarded: &Guarded| GuardFinding {
        rule: UNSAFE_CONDITION.to_owned(),
        path: change.path.clone(),
        line: Some(guarded.line),
        message:
            "changes a condition that guards this `unsafe` block; check that it is still sound"
                .to_owned(),
        action: GuardAction::Noted,
    };
    after.iter().filter(is_edited).map(finding).collect()
}

#[derive(Default)]
struct Finder {
    /// Of the function that is being read, so far.
    conditions: Vec<TokenStream>,
    /// Its `let` statements: the pattern, and the whole.
    bindings: Vec<(TokenStream, TokenStream)>,
    found: Vec<Guarded>,
}

impl Finder {
    fn add(&mut self, block: &syn::ExprUnsafe) {
        let tokens = self.conditions.iter().cloned().chain([block.to_token_stream()]);
        let mut used = HashSet::<Ident>::from_iter(tokens.flat_map(idents));
        let mut conditions = Vec::from_iter(self.conditions.iter().map(ToString::to_string));
        for (pattern, statement) in self.bindings.iter().rev() {
            if idents(pattern.clone()).iter().any(|name| name != "mut" && used.contains(name)) {
                used.extend(idents(statement.clone()));
                conditions.push(statement.to_string());
            }
        }
        let line = block.span().start().line;
        self.found.push(Guarded { block: block.to_token_stream().to_string(), conditions, line });
    }
}

impl Visit<'_> for Finder {
    fn visit_signature(&mut self, _: &syn::Signature) {
        self.conditions.clear();
        self.bindings.clear();
    }

    fn visit_local(&mut self, local: &syn::Local) {
        visit::visit_local(self, local);
        let statement = local.to_token_stream();
        if local.init.as_ref().is_some_and(|init| init.diverge.is_some()) {
            self.conditions.push(statement.clone());
        }
        self.bindings.push((local.pat.to_token_stream(), statement));
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        if invocation.path.get_ident().is_some_and(|name| catalog::is_assertion(&name.to_string()))
        {
            self.conditions.push(invocation.to_token_stream());
        }
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.conditions.push(arm.pat.to_token_stream());
        visit::visit_arm(self, arm);
    }

    fn visit_expr(&mut self, expression: &syn::Expr) {
        match expression {
            syn::Expr::If(it) => self.conditions.push(it.cond.to_token_stream()),
            syn::Expr::While(it) => self.conditions.push(it.cond.to_token_stream()),
            syn::Expr::Match(it) => self.conditions.push(it.expr.to_token_stream()),
            syn::Expr::ForLoop(it) => self.conditions.push(it.expr.to_token_stream()),
            syn::Expr::Try(it) => self.conditions.push(it.expr.to_token_stream()),
            syn::Expr::Unsafe(block) => self.add(block),
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}
