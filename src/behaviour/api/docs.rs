//! rustdoc's JSON description of a library.
//!
//! Its format is unstable, so it is read loosely: what is not understood is left out of the probes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::Value as Json;

pub type Id = u64;

pub struct Docs {
    json: Json,
    /// The shortest path by which another crate can name each item.
    pub public: BTreeMap<Id, String>,
}

pub fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub fn word(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// The name and the contents of an enum's variant.
pub fn tagged(json: &Json) -> (&str, &Json) {
    let first = json.as_object().and_then(|object| object.iter().next());
    first.map_or((word(json), &Json::Null), |(tag, contents)| (tag, contents))
}

/// An item's name, as source code spells it.
pub fn name_of(item: &Json) -> String {
    let name = word(&item["name"]);
    let is_keyword =
        name.starts_with(char::is_alphabetic) && syn::parse_str::<syn::Ident>(name).is_err();
    if is_keyword { format!("r#{name}") } else { name.to_owned() }
}

impl Docs {
    pub fn new(json: Json) -> Self {
        let docs = Self { json, public: BTreeMap::new() };
        Self { public: docs.public_paths(), ..docs }
    }

    /// `Null` for an item that is private, or that belongs to another crate.
    pub fn item(&self, id: &Json) -> &Json {
        &self.json["index"][id.to_string()]
    }

    /// The items that `ids` name.
    pub fn items<'a>(&'a self, ids: &'a Json) -> impl Iterator<Item = &'a Json> {
        list(ids).iter().map(|id| self.item(id)).filter(|item| !item.is_null())
    }

    /// The `impl` blocks among `ids` that the library itself wrote or derived.
    pub fn impls<'a>(&'a self, ids: &'a Json) -> impl Iterator<Item = &'a Json> {
        self.items(ids).filter(|item| {
            let block = &item["inner"]["impl"];
            block["is_synthetic"] == false
                && block["is_negative"] == false
                && block["blanket_impl"].is_null()
        })
    }

    /// The `impl` blocks of a type or of a trait.
    pub fn impls_of<'a>(&'a self, id: &Json) -> impl Iterator<Item = &'a Json> + use<'a> {
        let (kind, contents) = tagged(&self.item(id)["inner"]);
        self.impls(&contents[if kind == "trait" { "implementations" } else { "impls" }])
    }

    pub fn own_path(&self, id: &Json) -> Option<&str> {
        self.public.get(&id.as_u64()?).map(String::as_str)
    }

    /// The standard library defines an item deep inside a module, and exports it from that module.
    pub fn standard_path(&self, id: &Json) -> Option<String> {
        let [origin, module, .., name] = list(&self.json["paths"][id.to_string()]["path"]) else {
            return None;
        };
        ["core", "alloc", "std"]
            .contains(&word(origin))
            .then(|| format!("std::{}::{}", word(module), word(name)))
    }

    /// A dependency most often exports a trait from its root. If not, the call is left out.
    pub fn foreign_path(&self, id: &Json) -> Option<String> {
        let [origin, .., name] = list(&self.json["paths"][id.to_string()]["path"]) else {
            return None;
        };
        self.item(id).is_null().then(|| format!("{}::{}", word(origin), word(name)))
    }

    fn public_paths(&self) -> BTreeMap<Id, String> {
        let root = self.item(&self.json["root"]);
        let (mut paths, mut opened) = (BTreeMap::new(), BTreeSet::new());
        let mut modules = VecDeque::from([(root, name_of(root))]);
        while let Some((module, prefix)) = modules.pop_front() {
            if !opened.insert(module["id"].as_u64()) {
                continue;
            }
            for entry in self.items(&module["inner"]["module"]["items"]) {
                let import = &entry["inner"]["use"];
                let (item, name) = match import {
                    Json::Null => (entry, name_of(entry)),
                    _ => (self.item(&import["id"]), name_of(import)),
                };
                let Some(id) = item["id"].as_u64() else { continue };
                if import["is_glob"] == true {
                    modules.push_front((item, prefix.clone()));
                } else if item["inner"]["module"].is_object() {
                    modules.push_back((item, format!("{prefix}::{name}")));
                } else if name != "_" {
                    paths.entry(id).or_insert(format!("{prefix}::{name}"));
                }
            }
        }
        paths
    }
}
