//! Lists what another crate can do with a library: calls, constants, and values written out.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::docs::{Docs, list, name_of, tagged, word};
use super::scope::{Scope, Variant};
use super::ty::Ty;

/// What a method with such a name gives depends on how memory is held, which an optimization is
/// free to change.
static ABOUT_MEMORY: LazyLock<Regex> = LazyLock::new(|| {
    let names = "(^|_)capacity$|^(size_hint|spilled|is_inline|is_heap_allocated|addr)$\
        |^(allocated|allocation|heap|mem|memory)_(size|bytes|usage|used)$|^(deep_)?size_of";
    Regex::new(names).expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signature {
    /// An expression, in which `$0` stands for the first parameter.
    pub template: String,
    pub parameters: Vec<Ty>,
    pub result: Ty,
}

/// A field of a struct or of an enum's variant.
pub struct Field {
    /// A number, for a tuple's.
    pub name: String,
    pub ty: Ty,
}

/// A struct, or one variant of an enum.
pub struct Record {
    pub path: String,
    pub public_fields: Vec<Field>,
    pub is_variant: bool,
    has_private_fields: bool,
}

pub fn signatures(docs: &Docs) -> Vec<Signature> {
    let (mut all, mut blocks) = (BTreeSet::new(), BTreeSet::new());
    for (id, path) in &docs.public {
        let id = Json::from(*id);
        all.extend(in_each_variant(docs, |scope| of_item(scope, &id, path)));
        for item in docs.impls_of(&id).filter(|item| blocks.insert(item["id"].as_u64())) {
            all.extend(in_each_variant(docs, |scope| of_impl(scope, &item["inner"]["impl"])));
        }
    }
    all.into_iter().collect()
}

fn in_each_variant(docs: &Docs, find: impl Fn(&Scope) -> Vec<Signature>) -> Vec<Signature> {
    let mut found = Vec::new();
    for index in 0.. {
        let variant = Variant { index, ..Variant::default() };
        found.extend(find(&Scope::new(docs, &variant)));
        if index + 1 >= variant.count.get() {
            break;
        }
    }
    found
}

fn of_item(scope: &Scope, id: &Json, path: &str) -> Vec<Signature> {
    let item = scope.docs.item(id);
    match tagged(&item["inner"]).0 {
        "struct" | "enum" => {
            let Some(ty) = scope.usual(id) else { return Vec::new() };
            records(scope, &ty).iter().flat_map(|record| of_record(record, &ty)).collect()
        }
        _ => Vec::from_iter(of_member(scope, item, path, false)),
    }
}

pub fn records(scope: &Scope, ty: &Ty) -> Vec<Record> {
    let Ty::Own { id, arguments, .. } = ty else { return Vec::new() };
    // The fields need not show every generic argument.
    let path = ty.spelled("");
    let (kind, definition) = tagged(&scope.docs.item(&(*id).into())["inner"]);
    let scope = scope.of_item(&definition["generics"], arguments);
    let record = |path: String, shape: &Json| {
        let (_, shape) = tagged(shape);
        let ids = shape.get("fields").unwrap_or(shape);
        let field = |item: &Json| Field {
            name: name_of(item),
            ty: scope.resolve_result(&item["inner"]["struct_field"]),
        };
        let public_fields = Vec::from_iter(scope.docs.items(ids).map(field));
        let has_private_fields =
            shape["has_stripped_fields"] == true || public_fields.len() < list(ids).len();
        Record { path, public_fields, is_variant: kind == "enum", has_private_fields }
    };
    if kind == "struct" {
        return vec![record(path, &definition["kind"])];
    }
    let variants = scope.docs.items(&definition["variants"]);
    variants
        .map(|it| record(format!("{path}::{}", name_of(it)), &it["inner"]["variant"]["kind"]))
        .collect()
}

/// Writes the record out whole, or else sets each public field.
fn of_record(record: &Record, ty: &Ty) -> Vec<Signature> {
    let fields = record.public_fields.iter();
    let setter = |field: &Field| Signature {
        template: format!("$0.{} = $1", field.name),
        parameters: vec![ty.clone().borrowed_mut(), field.ty.clone()],
        result: Ty::unit(),
    };
    let mut all = Vec::from_iter(fields.clone().filter(|_| !record.is_variant).map(setter));
    if !record.has_private_fields {
        let values = fields.clone().enumerate().map(|(at, it)| format!("{}: ${at}", it.name));
        all.push(Signature {
            template: format!("{} {{ {} }}", record.path, Vec::from_iter(values).join(", ")),
            parameters: fields.map(|field| field.ty.clone()).collect(),
            result: ty.clone(),
        });
    }
    all
}

fn of_impl(outer: &Scope, block: &Json) -> Vec<Signature> {
    let (docs, mut scope) = (outer.docs, outer.of_impl(block, None));
    let ty = scope.parameter("Self");
    let mut members = Vec::from_iter(docs.items(&block["items"]));
    let bound = &block["trait"];
    if bound.is_null() {
        let path = |item| format!("{}::{}", ty.spelled(""), name_of(item));
        return members.iter().filter_map(|it| of_member(&scope, it, &path(it), true)).collect();
    }
    let own_path = docs.own_path(&bound["id"]).map(str::to_owned);
    let outside = || docs.standard_path(&bound["id"]).or_else(|| docs.foreign_path(&bound["id"]));
    let Some(path) = own_path.or_else(outside) else {
        return Vec::new();
    };
    if ["std::ops::Drop", "std::hash::Hash"].contains(&path.as_str()) {
        return Vec::new();
    }
    let arguments = scope.arguments(bound, false);
    let definition = &docs.item(&bound["id"])["inner"]["trait"];
    let is_provided = |item: &&Json| !members.iter().any(|own| own["name"] == item["name"]);
    let provided = Vec::from_iter(docs.items(&definition["items"]).filter(is_provided));
    if !provided.is_empty() {
        scope = scope.binding(&definition["generics"], &arguments);
    }
    members.extend(provided);
    let spelled = Ty::Standard { path: path.clone(), arguments }.spelled("");
    let prefix = format!("<{} as {spelled}>", ty.spelled(""));
    let member =
        |item: &&Json| of_member(&scope, item, &format!("{prefix}::{}", name_of(item)), false);
    members.iter().filter_map(member).chain(overridable(&scope, &path, &prefix, &ty)).collect()
}

/// The provided methods of a standard trait that a faster version is likely to override.
fn overridable(scope: &Scope, of_trait: &str, prefix: &str, ty: &Ty) -> Vec<Signature> {
    let item = scope.declared(&"Item".into()).unwrap_or(Ty::Unknown);
    let (this, count) = (ty.clone().borrowed_mut(), Ty::primitive("usize"));
    let done = Ty::standard("result::Result", [Ty::unit(), Ty::standard("io::Error", [])]);
    let method = |call: &str, parameters: &[Ty], result: Ty| Signature {
        template: format!("{prefix}::{call}"),
        parameters: parameters.to_vec(),
        result,
    };
    let gather = "($0, Vec::new(), |mut all, item| { all.push(item); all })";
    match of_trait {
        "std::iter::Iterator" => vec![
            method("nth($0, $1)", &[this, count.clone()], item.clone().in_option()),
            method("count($0)", std::slice::from_ref(ty), count),
            method("last($0)", std::slice::from_ref(ty), item.clone().in_option()),
            method(&format!("fold{gather}"), std::slice::from_ref(ty), item.in_vec()),
        ],
        "std::iter::DoubleEndedIterator" => {
            let item = scope.iterated(ty).unwrap_or(Ty::Unknown);
            vec![
                method("nth_back($0, $1)", &[this, count], item.clone().in_option()),
                method(&format!("rfold{gather}"), std::slice::from_ref(ty), item.in_vec()),
            ]
        }
        "std::clone::Clone" => {
            vec![method("clone_from($0, $1)", &[this, ty.clone().borrowed()], Ty::unit())]
        }
        "std::hash::Hasher" => {
            let widths = ["8", "16", "32", "64", "128", "size"];
            let names = widths.into_iter().flat_map(|it| [format!("u{it}"), format!("i{it}")]);
            let write = |name: String| {
                let parameters = [this.clone(), Ty::primitive(&name)];
                method(&format!("write_{name}($0, $1)"), &parameters, Ty::unit())
            };
            names.map(write).collect()
        }
        "std::fmt::Write" => {
            let parameters = [this, Ty::primitive("char")];
            vec![method("write_char($0, $1).is_ok()", &parameters, Ty::primitive("bool"))]
        }
        "std::iter::ExactSizeIterator" => vec![method("len($0)", &[ty.clone().borrowed()], count)],
        "std::io::Write" => {
            vec![method("write_all($0, $1)", &[this, Ty::bytes().borrowed()], done)]
        }
        "std::io::Read" => {
            let buffer = Ty::primitive("u8").in_vec().borrowed_mut();
            vec![method("read_to_end($0, $1).map(drop)", &[this, buffer], done)]
        }
        _ => Vec::new(),
    }
}

/// A function or a constant. With `is_inherent`, one that takes `self` is written as a method call.
fn of_member(outer: &Scope, item: &Json, path: &str, is_inherent: bool) -> Option<Signature> {
    let (kind, contents) = tagged(&item["inner"]);
    if ["constant", "assoc_const"].contains(&kind) {
        let result = outer.resolve_result(&contents["type"]);
        return Some(Signature { template: path.to_owned(), parameters: Vec::new(), result });
    }
    let header = &contents["header"];
    if kind != "function" || header["is_unsafe"] != false || header["is_async"] != false {
        return None;
    }
    let (scope, inputs) = (outer.with(&contents["generics"]), list(&contents["sig"]["inputs"]));
    let parameters = Vec::from_iter(inputs.iter().map(|input| scope.resolve(&input[1])));
    let is_method = is_inherent && inputs.first().is_some_and(|input| input[0] == "self");
    let callee = if is_method { format!("$0.{}", name_of(item)) } else { path.to_owned() };
    let arguments = scope.chosen_for(&contents["generics"]);
    let callee = Ty::Standard { path: callee, arguments }.spelled("");
    let values = (usize::from(is_method)..parameters.len()).map(|at| format!("${at}"));
    let result = scope.resolve_result(&contents["sig"]["output"]);
    let is_about_memory = ABOUT_MEMORY.is_match(word(&item["name"]))
        && !result.has_own_part()
        && result.has(&|ty| ty.is_primitive("usize") || ty.is_primitive("bool"));
    let template = format!("{callee}({})", Vec::from_iter(values).join(", "));
    Some(match is_about_memory {
        true => Signature { template: format!("drop({template})"), parameters, result: Ty::unit() },
        false => Signature { template, parameters, result },
    })
}
