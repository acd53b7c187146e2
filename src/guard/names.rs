//! What the names of one package stand for.
//!
//! Scopes are ignored, so a name may have several meanings. A rule applies if any of them breaks it.

use std::collections::{BTreeSet, HashMap, HashSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};

use super::source::{Source, is_punct, name_of, read_paths, word};
use super::{catalog, constants, items};

/// The `use` declarations of a file or a package, those inside macros included.
#[derive(Default)]
pub(super) struct Imports {
    aliases: HashMap<String, BTreeSet<Vec<String>>>,
    globs: BTreeSet<Vec<String>>,
}

impl Imports {
    pub fn add(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut paths = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            let after_extern = at > 0 && word(tokens.get(at - 1)).is_some_and(|w| w == "extern");
            match token {
                TokenTree::Group(group) => self.add(group.stream()),
                TokenTree::Ident(ident) if ident == "use" || (ident == "crate" && after_extern) => {
                    read_paths(&tokens, at + 1, &[], &mut paths);
                }
                _ => {}
            }
        }
        for path in paths {
            let Some((last, parent)) = path.segments.split_last() else { continue };
            if last == "*" {
                self.globs.insert(parent.to_vec());
            } else {
                let name = path.rename.unwrap_or_else(|| last.clone());
                self.aliases.entry(name).or_default().insert(path.segments);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Names {
    imports: Imports,
    /// Functions, modules and types.
    defined: HashSet<String>,
    /// The names in each type's definition.
    types: HashMap<String, Vec<String>>,
    /// The names in each static's type. `mut` is among them if it is a `static mut`.
    statics: HashMap<String, Vec<String>>,
    /// Statics whose every mention initializes them without a caller's input.
    constants: HashSet<String>,
    pub macros: HashMap<String, Vec<TokenStream>>,
    /// Modules in files of their own that are compiled only for tests.
    pub test_modules: HashSet<String>,
    /// The names of the files that are compiled through `include!` or `#[path]`.
    pub included: HashSet<String>,
}

impl Names {
    pub fn of(sources: &[&Source]) -> Self {
        let mut names = Self::default();
        for source in sources {
            names.imports.add(source.tokens.clone());
            names.visit_file(&source.file);
        }
        names.constants = constants::initialized_without_input(sources);
        names
    }

    /// The full paths that `path` may stand for in a file with the imports `local`.
    pub fn resolve(&self, path: &[String], local: &Imports) -> BTreeSet<Vec<String>> {
        // Aliases can form cycles that grow.
        const MAX_MEANINGS: usize = 64;
        let mut meanings = BTreeSet::new();
        let mut pending = vec![path.to_vec()];
        while let Some(mut path) = pending.pop().filter(|_| meanings.len() < MAX_MEANINGS) {
            if matches!(path[0].as_str(), "core" | "alloc") {
                path[0] = "std".to_owned();
            }
            if !meanings.insert(path.clone()) || path[0] == "std" {
                continue;
            }
            for (at, segment) in path.iter().enumerate() {
                let own = local.aliases.get(segment).filter(|_| at == 0);
                let reaches_package = at > 0 && self.is_inside(&path[0])
                    || at == 0 && local.globs.iter().any(|glob| self.is_inside_path(glob));
                let shared = self.imports.aliases.get(segment);
                let shared = shared.filter(|_| reaches_package && !self.defined.contains(segment));
                for target in own.or(shared).into_iter().flatten().take(MAX_MEANINGS) {
                    pending.push([target, &path[at + 1..]].concat());
                }
            }
        }
        for glob in local.globs.iter().take(MAX_MEANINGS) {
            // Under a glob that a rule covers whole, every name in the file would match.
            if catalog::rule_of_path(glob).is_none() {
                meanings.insert([glob, path].concat());
            }
        }
        meanings.retain(|path| path[0] == "std" || !self.defined.contains(&path[0]));
        meanings
    }

    fn is_inside(&self, root: &str) -> bool {
        matches!(root, "crate" | "self" | "super") || self.defined.contains(root)
    }

    fn is_inside_path(&self, path: &[String]) -> bool {
        path.first().is_some_and(|root| self.is_inside(root))
    }

    pub fn is_type(&self, name: &str) -> bool {
        self.types.contains_key(name)
    }

    /// Every name that `start` leads to through type definitions and renaming imports.
    pub fn reachable(&self, start: &[String]) -> HashSet<String> {
        let mut seen = HashSet::new();
        let mut pending: Vec<&String> = start.iter().collect();
        while let Some(name) = pending.pop() {
            if seen.insert(name.clone()) {
                pending.extend(self.types.get(name).into_iter().flatten());
                pending.extend(self.originals(name));
            }
        }
        seen
    }

    /// The names that are imported as `name`.
    pub fn originals(&self, name: &str) -> impl Iterator<Item = &String> {
        self.imports.aliases.get(name).into_iter().flatten().filter_map(|path| path.last())
    }

    /// Whether a type that is made of `parts` can change behind a shared reference.
    pub fn has_cell(&self, parts: &[String]) -> bool {
        self.reachable(parts).iter().any(|name| self.is_cell(name))
    }

    /// A grid's own `Cell` is not the standard library's.
    pub fn is_cell(&self, name: &str) -> bool {
        let imported = self.imports.aliases.get(name).into_iter().flatten();
        catalog::is_cell(name)
            && (!self.is_type(name) || imported.into_iter().any(|path| !self.is_inside_path(path)))
    }

    /// Whether a static with this name, whose type is made of `parts`, can change after it is built.
    pub fn is_state(&self, name: &str, parts: &[String]) -> bool {
        let contents = match parts.split_first() {
            // A static's initializer cannot capture anything.
            Some((outer, rest)) if matches!(outer.as_str(), "LazyLock" | "Lazy") => {
                if self.is_type(outer) || self.originals(outer).any(|name| name != outer) {
                    return true;
                }
                rest
            }
            Some((outer, rest)) if matches!(outer.as_str(), "OnceLock" | "OnceCell") => {
                if self.is_type(outer) || !self.constants.contains(name) {
                    return true;
                }
                rest
            }
            _ => parts,
        };
        self.reachable(contents).iter().any(|part| {
            let renamed = self.originals(part).any(|original| original != part);
            self.is_cell(part) || !(self.is_type(part) || renamed || catalog::is_plain(part))
        })
    }

    /// Whether `name` is one of the package's statics that can change.
    pub fn is_stateful_static(&self, name: &str) -> bool {
        self.statics.get(name).is_some_and(|parts| self.is_state(name, parts))
    }

    pub fn stateful_statics(&self) -> usize {
        self.statics.keys().filter(|name| self.is_stateful_static(name)).count()
    }

    /// How many statics are built on first use, and never change after that.
    pub fn lazy_constants(&self) -> usize {
        let is_lazy = |parts: &[String]| parts.first().is_some_and(|outer| catalog::is_cell(outer));
        self.statics
            .iter()
            .filter(|(name, parts)| is_lazy(parts) && !self.is_state(name, parts))
            .count()
    }

    fn define_type(&mut self, name: &syn::Ident, generics: &syn::Generics, mut parts: Vec<String>) {
        parts.retain(|part| generics.type_params().all(|parameter| parameter.ident != part));
        self.defined.insert(name_of(name));
        self.types.entry(name_of(name)).or_default().extend(parts);
    }

    fn note_included(&mut self, tokens: TokenStream) {
        if let Ok(literal) = syn::parse2::<syn::LitStr>(tokens) {
            self.included.extend(literal.value().rsplit('/').next().map(str::to_owned));
        }
    }

    /// Notes the statics that a macro such as `thread_local!` or `lazy_static!` declares.
    fn note_statics(&mut self, invocation: &syn::Macro) {
        let tokens: Vec<TokenTree> = invocation.tokens.clone().into_iter().collect();
        let per_thread = invocation.path.segments.iter().any(|part| part.ident == "thread_local");
        for at in 0..tokens.len() {
            if let Some((name, mut parts)) = read_static(&tokens, at) {
                parts.extend(per_thread.then(|| "mut".to_owned()));
                self.statics.entry(name).or_default().extend(parts);
            }
        }
    }
}

/// The name and the [`parts_of`] the type of the static declared at `tokens[at]`. A declaration
/// that a macro has yet to complete has the part `mut`, like a `static mut`.
pub(super) fn read_static(tokens: &[TokenTree], at: usize) -> Option<(String, Vec<String>)> {
    let is_lifetime = at > 0 && is_punct(tokens.get(at - 1), '\'');
    if word(tokens.get(at))? != "static" || is_lifetime {
        return None;
    }
    let modifier = word(tokens.get(at + 1)).filter(|word| word == "mut" || word == "ref");
    let start = at + 1 + usize::from(modifier.is_some());
    let ends = |token: &&TokenTree| {
        is_punct(Some(token), '=')
            || is_punct(Some(token), ';')
            || (word(Some(token)).is_some_and(|word| word == "const"))
    };
    let written = tokens.iter().skip(start + 2).take(256).take_while(|token| !ends(token));
    let parts = match syn::parse2(written.cloned().collect()) {
        Ok(ty) if modifier.is_none() => parts_of(&ty),
        // `static ref` is how `lazy_static!` spells a `LazyLock`.
        Ok(ty) if modifier.as_deref() == Some("ref") => {
            [vec!["LazyLock".to_owned()], parts_of(&ty)].concat()
        }
        _ => vec!["mut".to_owned()],
    };
    Some((word(tokens.get(start)).unwrap_or_default(), parts))
}

/// The last segment of each path in `ty`, outermost first. A type that could be anything is `dyn`.
pub(super) fn parts_of(ty: &syn::Type) -> Vec<String> {
    struct Parts(Vec<String>);
    impl Visit<'_> for Parts {
        fn visit_type(&mut self, ty: &syn::Type) {
            match ty {
                syn::Type::Path(path) if path.qself.is_none() => {
                    self.0.extend(path.path.segments.last().map(|last| name_of(&last.ident)));
                }
                syn::Type::Path(_) | syn::Type::Macro(_) | syn::Type::TraitObject(_) => {
                    self.0.push("dyn".to_owned());
                }
                syn::Type::FnPtr(_) => return,
                _ => {}
            }
            visit::visit_type(self, ty);
        }

        // An array's length is not part of what it holds.
        fn visit_expr(&mut self, _: &syn::Expr) {}
    }
    let mut parts = Parts(Vec::new());
    parts.visit_type(ty);
    parts.0
}

impl Visit<'_> for Names {
    fn visit_item(&mut self, item: &syn::Item) {
        let of_fields = |fields: &syn::Fields| -> Vec<String> {
            fields.iter().flat_map(|field| parts_of(&field.ty)).collect()
        };
        match item {
            syn::Item::Struct(item) => {
                self.define_type(&item.ident, &item.generics, of_fields(&item.fields));
            }
            syn::Item::Enum(item) => {
                let parts = item.variants.iter().flat_map(|variant| of_fields(&variant.fields));
                self.define_type(&item.ident, &item.generics, parts.collect());
            }
            syn::Item::Type(item) => {
                self.define_type(&item.ident, &item.generics, parts_of(&item.ty));
            }
            syn::Item::Static(item) => {
                let parts = self.statics.entry(name_of(&item.ident)).or_default();
                parts.extend(parts_of(&item.ty));
                if matches!(item.mutability, syn::StaticMutability::Mut(_)) {
                    parts.push("mut".to_owned());
                }
            }
            syn::Item::Fn(item) => drop(self.defined.insert(name_of(&item.sig.ident))),
            syn::Item::Mod(item) => {
                self.defined.insert(name_of(&item.ident));
                if item.content.is_none() && items::is_test_only(&item.attrs) {
                    self.test_modules.insert(name_of(&item.ident));
                }
            }
            syn::Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => {
                self.macros.entry(name_of(name)).or_default().push(mac.tokens.clone());
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        if invocation.path.is_ident("include") {
            self.note_included(invocation.tokens.clone());
        }
        self.note_statics(invocation);
    }

    fn visit_meta_name_value(&mut self, attribute: &syn::MetaNameValue) {
        if attribute.path.is_ident("path") {
            self.note_included(attribute.value.to_token_stream());
        }
    }
}
