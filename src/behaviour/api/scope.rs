//! Turns the types of a signature into concrete ones, by choosing one for each generic parameter.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::docs::{Docs, list, tagged, word};
use super::support;
use super::ty::{Captures, Ty};

/// Bounds and aliases may refer to each other without end.
const MAX_DEPTH: usize = 6;
/// How many instances of a generic function are tried. It is enough for every integer type.
const INSTANCES_OF_FUNCTION: usize = 12;
/// Each instance of a type brings all its methods.
const INSTANCES_OF_TYPE: usize = 2;
const CONST_ARGUMENT: &str = "4";
/// The beginnings of the standard traits that `support::TIED` has.
const BASIC_TRAITS: &[&str] =
    &["cmp::", "hash::Hash", "clone::", "marker::", "default::", "fmt::Debug"];
/// Those of num-traits.
const FLOAT_TRAITS: &[&str] = &["Float", "FloatCore", "Real"];
const INTEGER_TRAITS: &[&str] = &["Integer", "PrimInt", "Signed", "Unsigned"];

/// Which choice to make where several types would do. It learns how many there are.
#[derive(Default)]
pub struct Variant {
    pub index: usize,
    pub count: Cell<usize>,
}

/// The generic parameters that a signature can see.
#[derive(Clone)]
pub struct Scope<'a> {
    pub docs: &'a Docs,
    variant: &'a Variant,
    generics: Vec<&'a Json>,
    chosen: RefCell<BTreeMap<String, Ty>>,
    /// The `impl` that `Self` refers to.
    block: &'a Json,
    depth: usize,
    most_instances: usize,
}

/// The parameters of `generics` that are not lifetimes, less those that stand for an `impl Trait`.
pub fn parameters(generics: &Json) -> impl Iterator<Item = &Json> {
    list(&generics["params"]).iter().filter(|parameter| {
        let (kind, contents) = tagged(&parameter["kind"]);
        kind != "lifetime" && contents["is_synthetic"] != true
    })
}

/// The arguments of `path` that are not lifetimes.
fn arguments(path: &Json) -> impl Iterator<Item = &Json> {
    let all = list(&path["args"]["angle_bracketed"]["args"]).iter();
    all.filter(|argument| tagged(argument).0 != "lifetime")
}

/// The paths of the traits among `bounds`.
fn traits(bounds: &Json) -> Vec<&Json> {
    let paths = list(bounds).iter().map(|it| &it.get("trait_bound").unwrap_or(it)["trait"]);
    paths.filter(|path| path.is_object()).collect()
}

fn last_name(bound: &Json) -> &str {
    word(&bound["path"]).rsplit("::").next().unwrap_or_default()
}

fn is_unsigned(bounds: &[&Json]) -> bool {
    bounds.iter().any(|bound| last_name(bound) == "Unsigned")
}

impl<'a> Scope<'a> {
    pub fn new(docs: &'a Docs, variant: &'a Variant) -> Self {
        let (generics, chosen) = Default::default();
        Self {
            docs,
            variant,
            generics,
            chosen,
            block: &Json::Null,
            depth: 0,
            most_instances: INSTANCES_OF_FUNCTION,
        }
    }

    /// With the parameters of `generics` too.
    pub fn with(&self, generics: &'a Json) -> Self {
        let mut inner = self.clone();
        inner.generics.push(generics);
        inner
    }

    /// The scope of another item, whose first parameters are `arguments`.
    pub fn of_item(&self, generics: &'a Json, arguments: &[Ty]) -> Self {
        let outer = Self {
            depth: self.depth + 1,
            most_instances: self.most_instances,
            ..Self::new(self.docs, self.variant)
        };
        outer.binding(generics, arguments)
    }

    /// With the parameters of `generics` too, of which the first are `arguments`.
    pub fn binding(&self, generics: &'a Json, arguments: &[Ty]) -> Self {
        let scope = self.with(generics);
        for (parameter, ty) in parameters(generics).zip(arguments) {
            scope.chosen.borrow_mut().insert(word(&parameter["name"]).to_owned(), ty.clone());
        }
        scope
    }

    /// The scope inside an `impl` block. Its parameters follow those of `own_type`, if there is one.
    pub fn of_impl(&self, block: &'a Json, own_type: Option<&Ty>) -> Self {
        let scope = Self { block, ..self.of_item(&block["generics"], &[]) };
        let target = block["for"].pointer("/borrowed_ref/type").unwrap_or(&block["for"]);
        let usual = own_type.cloned().or_else(|| self.usual(&target["resolved_path"]["id"]));
        scope.matching(&target["resolved_path"], usual.as_ref().map_or(&[], Ty::parts))
    }

    /// With each parameter that is an argument of `path` chosen as in `types`.
    fn matching(self, path: &Json, types: &[Ty]) -> Self {
        for (argument, ty) in arguments(path).zip(types) {
            let name = argument.pointer("/type/generic").or(argument.pointer("/const/expr"));
            if let Some(name) = name {
                self.chosen.borrow_mut().insert(word(name).to_owned(), ty.clone());
            }
        }
        self
    }

    /// The one instance of a generic type that all its `impl` blocks get, so that what one of them
    /// makes can be passed to another. The block that demands most decides.
    pub fn usual(&self, id: &Json) -> Option<Ty> {
        self.docs.own_path(id)?;
        let generics = &tagged(&self.docs.item(id)["inner"]).1["generics"];
        if parameters(generics).any(|it| it["kind"]["const"].is_object())
            && let Some(arguments) = self.aliased_arguments(id)
        {
            // Code can be right for the alias's constants alone, so others are tried too.
            self.variant.count.update(|count| count.max(INSTANCES_OF_TYPE));
            if self.variant.index.is_multiple_of(INSTANCES_OF_TYPE) {
                return Some(self.named(id, arguments));
            }
        }
        let has_no_default = |it: &&Json| tagged(&it["kind"]).1["default"].is_null();
        let needed = parameters(generics).take_while(has_no_default).count();
        let blocks = self.docs.impls_of(id).map(|item| &item["inner"]["impl"]).filter(|block| {
            let target = &block["for"]["resolved_path"];
            let is_open = |it: &Json| it.get("type").is_none_or(|ty| ty["generic"].is_string());
            target["id"] == *id && arguments(target).all(is_open)
        });
        let demands = |block: &&Json| {
            let scope = self.of_item(&block["generics"], &[]);
            let names = parameters(&block["generics"]).map(|it| word(&it["name"]));
            let bounds = Vec::from_iter(names.map(|name| scope.bounds_on(name)));
            let special = bounds.iter().filter(|it| !scope.candidates(it).is_empty()).count();
            let compared = bounds.iter().filter(|it| scope.elements(it).len() > 1).count();
            // Few methods are for unsigned numbers alone, and many need negative ones.
            let is_signed = !bounds.iter().any(|it| is_unsigned(it));
            (special, is_signed, block["trait"].is_null(), compared)
        };
        let chosen = match blocks.filter(|_| needed > 0 && self.depth < 2).max_by_key(demands) {
            Some(block) => {
                let scope = self.of_item(&block["generics"], &[]);
                Self { most_instances: INSTANCES_OF_TYPE, ..scope }.resolve(&block["for"])
            }
            None => Ty::Unknown,
        };
        let parts = chosen.parts();
        Some(self.named(id, parts[..needed.min(parts.len())].to_vec()))
    }

    /// Those with which a public alias names the type `id`. They show which constants make sense.
    fn aliased_arguments(&self, id: &Json) -> Option<Vec<Ty>> {
        self.docs.public.keys().find_map(|item| {
            let alias = &self.docs.item(&(*item).into())["inner"]["type_alias"];
            let target = &alias["type"]["resolved_path"];
            let is_whole = target["id"] == *id && parameters(&alias["generics"]).next().is_none();
            is_whole.then(|| self.of_item(&Json::Null, &[]).arguments(target, true))
        })
    }

    /// The type of an argument.
    pub fn resolve(&self, ty: &Json) -> Ty {
        self.resolve_as(ty, false)
    }

    /// The type of a result, where `impl Trait` is not ours to choose.
    pub fn resolve_result(&self, ty: &Json) -> Ty {
        if ty.is_null() { Ty::unit() } else { self.resolve_as(ty, true) }
    }

    fn resolve_as(&self, ty: &Json, is_result: bool) -> Ty {
        let part = |ty| self.resolve_as(ty, is_result);
        let by_bounds = |bounds| match is_result {
            true => self.described_by(&traits(bounds)),
            false => self.choose(&traits(bounds)),
        };
        match tagged(ty) {
            _ if self.depth > MAX_DEPTH => Ty::Unknown,
            ("primitive", name) if name != "never" => Ty::primitive(word(name)),
            ("borrowed_ref", it) => {
                Ty::Reference { is_mut: it["is_mutable"] == true, to: part(&it["type"]).into() }
            }
            ("slice", element) => Ty::Slice(part(element).into()),
            ("array", it) => match self.constant(word(&it["len"])).parse() {
                Ok(length) => Ty::Array(part(&it["type"]).into(), length),
                Err(_) => Ty::Unknown,
            },
            ("tuple", parts) => Ty::Tuple(list(parts).iter().map(part).collect()),
            ("generic", name) => self.parameter(word(name)),
            ("resolved_path", path) => self.named(&path["id"], self.arguments(path, is_result)),
            ("function_pointer", it) => Ty::Closure {
                inputs: list(&it["sig"]["inputs"]).iter().map(|input| part(&input[1])).collect(),
                output: self.resolve_result(&it["sig"]["output"]).into(),
                captures: Captures::Nothing,
            },
            ("impl_trait", bounds) => by_bounds(bounds),
            ("dyn_trait", it) => by_bounds(&it["traits"]),
            ("qualified_path", it) => self.associated(&it["self_type"], &it["trait"], &it["name"]),
            _ => Ty::Unknown,
        }
    }

    pub fn arguments(&self, path: &Json, is_result: bool) -> Vec<Ty> {
        let resolve = |argument: &Json| match argument.get("type") {
            Some(ty) => self.resolve_as(ty, is_result),
            None => Ty::Constant(self.constant(word(&argument["const"]["expr"]))),
        };
        arguments(path).map(resolve).collect()
    }

    /// A number, if `expression` is one, or names a parameter or a public constant.
    fn constant(&self, expression: &str) -> String {
        if let Ty::Constant(value) = self.parameter(expression) {
            return value;
        }
        let is_named = |path: &String| path.rsplit("::").next() == Some(expression);
        let public = self.docs.public.iter().find(|(_, path)| is_named(path));
        let known = public.map(|(id, _)| &self.docs.item(&(*id).into())["inner"]["constant"]);
        known.map_or(expression, |it| word(&it["const"]["expr"])).to_owned()
    }

    fn named(&self, id: &Json, arguments: Vec<Ty>) -> Ty {
        let (kind, definition) = tagged(&self.docs.item(id)["inner"]);
        let inner = self.of_item(&definition["generics"], &arguments);
        if let Some(path) = self.docs.standard_path(id) {
            return match (path.as_str(), &arguments[..]) {
                ("std::io::Result", [value]) => {
                    Ty::standard("result::Result", [value.clone(), Ty::standard("io::Error", [])])
                }
                _ => Ty::Standard { path, arguments },
            };
        }
        if kind == "type_alias" {
            return inner.resolve_result(&definition["type"]);
        }
        let (Some(path), Some(id)) = (self.docs.own_path(id), id.as_u64()) else {
            return if definition.is_null() { Ty::Foreign } else { Ty::Unknown };
        };
        let arguments = inner.chosen_for(&definition["generics"]);
        let lifetimes = list(&definition["generics"]["params"]).len() - arguments.len();
        Ty::Own { id, path: path.to_owned(), lifetimes, arguments }
    }

    /// The type of each of the [`parameters`] of `generics`.
    pub fn chosen_for(&self, generics: &Json) -> Vec<Ty> {
        parameters(generics).map(|it| self.parameter(word(&it["name"]))).collect()
    }

    pub fn parameter(&self, name: &str) -> Ty {
        if name == "Self" {
            return self.resolve(&self.block["for"]);
        }
        if let Some(known) = self.chosen.borrow().get(name) {
            return known.clone();
        }
        let mut all = self.generics.iter().flat_map(|generics| parameters(generics).zip('a'..));
        let Some((parameter, letter)) = all.find(|(it, _)| it["name"] == name) else {
            return Ty::Unknown;
        };
        // A bound may mention the parameter itself, as `T: Add<Output = T>` does.
        self.chosen.borrow_mut().insert(name.to_owned(), element());
        let ty = match tagged(&parameter["kind"]) {
            ("const", it) if it["type"]["primitive"] == "bool" => Ty::Constant("true".to_owned()),
            ("const", it) if it["type"]["primitive"] == "char" => {
                Ty::Constant(format!("{letter:?}"))
            }
            ("const", it) => Ty::Constant(it["default"].as_str().unwrap_or(CONST_ARGUMENT).into()),
            (_, it) if !it["default"].is_null() => self.resolve(&it["default"]),
            _ => self.choose(&self.bounds_on(name)),
        };
        self.chosen.borrow_mut().insert(name.to_owned(), ty.clone());
        ty
    }

    fn bounds_on(&self, name: &str) -> Vec<&'a Json> {
        let mut bounds = Vec::new();
        for generics in &self.generics {
            let own = parameters(generics).filter(|it| it["name"] == name);
            bounds.extend(own.flat_map(|it| traits(&it["kind"]["type"]["bounds"])));
            let predicates = list(&generics["where_predicates"]).iter();
            let predicates = predicates.map(|predicate| &predicate["bound_predicate"]);
            let about = predicates.filter(|it| it["type"]["generic"] == name);
            bounds.extend(about.flat_map(|it| traits(&it["bounds"])));
        }
        bounds
    }

    fn choose(&self, bounds: &[&Json]) -> Ty {
        let mut candidates = self.candidates(bounds);
        if candidates.is_empty() {
            candidates = self.elements(bounds);
        }
        let tried = candidates.len().min(self.most_instances);
        self.variant.count.update(|count| count.max(tried));
        // Those at the ends, such as an array of no elements, are the least typical.
        candidates
            .swap_remove((2 * (self.variant.index % tried) + 1) * candidates.len() / (2 * tried))
    }

    /// Types for a parameter of which nothing special is asked. If its values are only compared,
    /// some must tie, and if it need not be `Eq`, some must be unordered.
    fn elements(&self, bounds: &[&Json]) -> Vec<Ty> {
        let names = Vec::from_iter(bounds.iter().map(|bound| self.trait_name(bound)));
        let has = |wanted: &str| names.iter().any(|name| name.starts_with(wanted));
        let is_basic = |name: &String| BASIC_TRAITS.iter().any(|basic| name.starts_with(basic));
        if !has("cmp::") || !names.iter().all(is_basic) {
            vec![element()]
        } else if has("cmp::Eq") || has("cmp::Ord") || has("hash::") {
            vec![element(), support::ty(support::TIED)]
        } else {
            vec![element(), Ty::primitive("f64"), support::ty(support::TIED)]
        }
    }

    fn trait_name(&self, bound: &Json) -> String {
        let path = self.docs.standard_path(&bound["id"]).unwrap_or_default();
        path.trim_start_matches("std::").to_owned()
    }

    /// Types that may meet `bounds`. There are none if the bounds ask for nothing special.
    fn candidates(&self, bounds: &[&Json]) -> Vec<Ty> {
        let names = Vec::from_iter(bounds.iter().map(|bound| self.trait_name(bound)));
        let buffer = || Ty::primitive("u8").in_vec();
        let of_bound = |(bound, name): (&&Json, &String)| {
            let first = || self.arguments(bound, false).pop().unwrap_or(Ty::Unknown);
            Some(vec![match name.as_str() {
                "io::Read" | "io::BufRead" | "io::Write"
                    if names.iter().any(|it| it == "io::Seek") =>
                {
                    Ty::standard("io::Cursor", [buffer()])
                }
                "io::Read" | "io::BufRead" => support::ty(support::READER),
                "io::Write" => support::ty(support::WRITER).borrowed_mut(),
                "fmt::Write" => Ty::string().borrowed_mut(),
                "convert::AsRef" | "borrow::Borrow" => match first() {
                    Ty::Slice(element) => element.in_vec(),
                    text if text.is_primitive("str") => text.borrowed(),
                    other if name == "borrow::Borrow" => other,
                    other => other.borrowed(),
                },
                "convert::Into" | "convert::TryInto" => first(),
                "string::ToString" => Ty::string(),
                "iter::IntoIterator" => {
                    let item = self.item_of(bound, false);
                    return Some(vec![item.clone().in_vec(), support::iterator_of(item)]);
                }
                "iter::Iterator"
                    if !names.iter().any(|it| it.starts_with("iter::") && it != name) =>
                {
                    let item = self.item_of(bound, false);
                    let exact = Ty::standard("vec::IntoIter", [item.clone()]);
                    return Some(vec![exact, support::iterator_of(item)]);
                }
                "iter::Iterator" | "iter::DoubleEndedIterator" | "iter::ExactSizeIterator" => {
                    Ty::standard("vec::IntoIter", [self.item_of(bound, false)])
                }
                "ops::RangeBounds" => Ty::Tuple(vec![Ty::standard("ops::Bound", [first()]); 2]),
                "slice::SliceIndex" => Ty::primitive("usize"),
                "hash::BuildHasher" => Ty::standard("hash::RandomState", []),
                "ops::Fn" | "ops::FnMut" | "ops::FnOnce" => {
                    let signature = &bound["args"]["parenthesized"];
                    let inputs = list(&signature["inputs"]).iter().map(|it| self.resolve(it));
                    Ty::Closure {
                        inputs: inputs.collect(),
                        output: self.resolve_result(&signature["output"]).into(),
                        captures: if name == "ops::Fn" {
                            Captures::Shared
                        } else {
                            Captures::Mutable
                        },
                    }
                }
                "" if self.docs.own_path(&bound["id"]).is_some() => {
                    return Some(self.implementors(bound));
                }
                "" if FLOAT_TRAITS.contains(&last_name(bound)) => Ty::primitive("f64"),
                "" if INTEGER_TRAITS.contains(&last_name(bound)) => {
                    let names = if is_unsigned(bounds) { ["u32", "u64"] } else { ["i32", "i64"] };
                    return Some(names.map(Ty::primitive).into());
                }
                _ => return None,
            }])
        };
        bounds.iter().zip(&names).find_map(of_bound).unwrap_or_default()
    }

    fn implementors(&self, bound: &Json) -> Vec<Ty> {
        let blocks = self.docs.impls_of(&bound["id"]).filter(|_| self.depth < MAX_DEPTH / 2);
        let generics = &self.docs.item(&bound["id"])["inner"]["trait"]["generics"];
        let wanted = self.of_item(generics, &self.arguments(bound, false)).chosen_for(generics);
        let types = blocks.map(|item| &item["inner"]["impl"]).map(|block| {
            self.of_impl(block, None).matching(&block["trait"], &wanted).parameter("Self")
        });
        let named = Vec::from_iter(types.filter(Ty::has_name));
        if named.is_empty() { vec![Ty::Unknown] } else { named }
    }

    fn item_of(&self, bound: &Json, is_result: bool) -> Ty {
        let mut constraints = list(&bound["args"]["angle_bracketed"]["constraints"]).iter();
        match constraints.find(|it| it["name"] == "Item").map(|it| tagged(&it["binding"])) {
            Some(("equality", term)) => self.resolve_as(&term["type"], is_result),
            _ if is_result => Ty::Unknown,
            Some((_, bounds)) => self.choose(&traits(bounds)),
            None => element(),
        }
    }

    fn described_by(&self, bounds: &[&Json]) -> Ty {
        let describe = |bound: &&Json| match self.trait_name(bound).as_str() {
            "iter::Iterator" | "iter::DoubleEndedIterator" | "iter::ExactSizeIterator" => {
                Some(Ty::Items(self.item_of(bound, true).into()))
            }
            "fmt::Display" | "error::Error" => Some(Ty::Displayed),
            _ => None,
        };
        bounds.iter().filter_map(describe).min().unwrap_or(Ty::Unknown)
    }

    /// The associated type `name` of this scope's own `impl` block.
    pub fn declared(&self, name: &Json) -> Option<Ty> {
        let item = self.docs.items(&self.block["items"]).find(|item| item["name"] == *name)?;
        let deeper = Self { depth: self.depth + 1, ..self.clone() };
        Some(deeper.resolve_result(item["inner"].get("assoc_type")?.get("type")?))
    }

    /// The library's own `impl` block of a standard trait, such as `fmt::Display`, for `ty`.
    pub fn impl_for(&self, ty: &Ty, of_trait: &str) -> Option<&'a Json> {
        let Ty::Own { id, .. } = ty else { return None };
        self.docs.impls_of(&(*id).into()).find(|item| {
            let block = &item["inner"]["impl"];
            self.trait_name(&block["trait"]) == of_trait
                && block["for"]["resolved_path"]["id"] == *id
        })
    }

    /// The type of the items, if `ty` is an iterator.
    pub fn iterated(&self, ty: &Ty) -> Option<Ty> {
        match (ty, ty.as_standard()) {
            (Ty::Items(item), _) => Some(Ty::clone(item)),
            (_, Some(("Box", [inner]))) => self.iterated(inner),
            (_, Some(("IntoIter" | "Drain" | support::ITERATOR, [item]))) => Some(item.clone()),
            (_, Some(("Iter" | "IterMut", [item]))) => Some(item.clone().borrowed()),
            (_, Some(("Chars", []))) => Some(Ty::primitive("char")),
            _ => {
                let block = &self.impl_for(ty, "iter::Iterator")?["inner"]["impl"];
                self.of_impl(block, Some(ty)).declared(&"Item".into())
            }
        }
    }

    fn associated(&self, owner: &Json, of_trait: &Json, name: &Json) -> Ty {
        if let Some(own) = (owner["generic"] == "Self").then(|| self.declared(name)).flatten() {
            return own;
        }
        let owner = self.resolve(owner);
        let id = match &owner {
            Ty::Own { id, .. } => Json::from(*id),
            Ty::Standard { arguments, .. } if name == "Item" && arguments.len() == 1 => {
                return arguments[0].clone();
            }
            _ => of_trait["id"].clone(),
        };
        self.docs
            .impls_of(&id)
            .map(|item| self.of_impl(&item["inner"]["impl"], Some(&owner)))
            .filter(|scope| scope.parameter("Self") == owner)
            .find_map(|scope| scope.declared(name))
            .unwrap_or(Ty::Unknown)
    }
}

/// It has nearly every trait that a container or an algorithm asks of its elements.
fn element() -> Ty {
    Ty::primitive("i32")
}
