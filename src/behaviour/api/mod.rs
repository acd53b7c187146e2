//! What a probe can do with a library, derived from its public API.

mod calls;
mod docs;
mod scope;
mod shape;
mod source;
mod support;
mod ty;
mod views;
mod written;

use std::collections::BTreeMap;

use self::calls::Signature;
use self::docs::Docs;
use self::scope::{Scope, Variant};
use self::shape::deepest;
pub use self::shape::{Integer, Shape, fill};
use self::source::Line;
use self::support::Support;
pub use self::ty::Ty;
use self::views::Views;
pub use self::views::is_plain_name;

/// Each one takes some milliseconds to compile.
const MAX_CALLS: usize = 2000;

#[derive(Clone)]
pub struct Call {
    /// An expression, in which `$0` stands for the first parameter.
    pub template: String,
    pub parameters: Vec<Shape>,
    result: Ty,
    /// Whether its result does its work only when it is iterated.
    pub is_lazy: bool,
    pub making: Option<Making>,
}

/// How a call gives an object.
#[derive(Clone)]
pub struct Making {
    ty: Ty,
    /// A template that takes it out of the result.
    pub unwrap: &'static str,
}

impl Call {
    /// `None` if an argument cannot be built.
    fn new(signature: &Signature, scope: &Scope) -> Option<Self> {
        Some(Self {
            template: signature.template.clone(),
            parameters: signature.parameters.iter().map(Shape::of).collect::<Option<_>>()?,
            result: signature.result.clone(),
            is_lazy: scope.iterated(&signature.result).is_some(),
            making: making(&signature.result),
        })
    }

    /// The function's own name, without its path.
    pub fn name(&self) -> &str {
        let callee = self.template.split("($").next().unwrap_or_default();
        // Generic arguments may follow it, and a type with its own may come before.
        let mut depth = 0;
        let is_outside = |piece: &&str| {
            let was_outside = depth == 0 && !piece.starts_with('<');
            depth += piece.matches('<').count();
            depth = depth.saturating_sub(piece.matches('>').count());
            was_outside
        };
        let last = callee.split("::").filter(is_outside).last().unwrap_or(callee);
        last.trim_start_matches("$0.")
    }

    /// The type of the object that it borrows as its first argument.
    fn uses(&self) -> Option<&Ty> {
        let Shape::Borrowed { inner, .. } = self.parameters.first()? else { return None };
        if let Shape::Object(ty) = &**inner { Some(ty) } else { None }
    }

    /// An earlier parameter that can be given the very same reference as the one `at`.
    pub fn twin_of(&self, at: usize) -> Option<usize> {
        let shape = Some(&self.parameters[at]).filter(|shape| shape.is_shared())?;
        self.parameters[..at].iter().position(|earlier| earlier == shape)
    }

    /// Whether it may change the object that it borrows.
    pub fn mutates(&self) -> bool {
        matches!(self.parameters.first(), Some(Shape::Borrowed { is_mut: true, .. }))
    }
}

/// The calls that concern one of the library's types.
#[derive(Clone, Default)]
pub struct Kind {
    /// How many calls deep the simplest object is.
    pub depth: usize,
    pub makers: Vec<usize>,
    pub users: Vec<usize>,
}

#[derive(Clone)]
pub struct Api {
    pub calls: Vec<Call>,
    /// The calls that compile, and whose arguments can be built.
    pub usable: Vec<usize>,
    /// The types of which an object can be made.
    pub kinds: BTreeMap<Ty, Kind>,
    lines: Vec<Line>,
    supports: Vec<Support>,
}

impl Api {
    /// `description` is rustdoc's JSON.
    pub fn new(description: serde_json::Value) -> Self {
        let (docs, variant) = (Docs::new(description), Variant::default());
        let (signatures, scope) = (calls::signatures(&docs), Scope::new(&docs, &variant));
        let calls = Vec::from_iter(signatures.iter().filter_map(|it| Call::new(it, &scope)));
        let (usable, _) = feasible(&calls, (0..calls.len()).collect());
        let is_usable = |(index, call)| usable.binary_search(&index).ok().map(|_| call);
        let calls =
            Vec::from_iter(calls.into_iter().enumerate().filter_map(is_usable).take(MAX_CALLS));

        let lines =
            source::lines(&calls, 0, Views { scope, signatures: &signatures, types: Vec::new() });
        let (usable, kinds) = feasible(&calls, (0..calls.len()).collect());
        Self { calls, usable, kinds, lines, supports: support::types() }
    }

    /// With a call for each public function of `source`, which a model wrote. The error is for that model.
    pub fn with_written(&self, source: &str) -> Result<Self, String> {
        let (docs, variant) = (Docs::new(serde_json::Value::Null), Variant::default());
        let (scope, first) = (Scope::new(&docs, &variant), self.calls.len());
        let name = format!("model_probes_{first}");
        let call = |signature: &Signature| {
            let why = || format!("no argument can be generated for `{}`", signature.template);
            Call::new(signature, &scope).ok_or_else(why)
        };
        let calls =
            written::signatures(&name, source)?.iter().map(call).collect::<Result<Vec<_>, _>>()?;
        let mut api = self.clone();
        let views = Views { scope, signatures: &[], types: Vec::new() };
        api.lines.extend(source::lines(&calls, first, views));
        api.calls.extend(calls);
        api.usable.extend(first..api.calls.len());
        api.supports.push(Support { source: format!("mod {name} {{\n{source}\n}}\n"), name });
        Ok(api)
    }

    pub fn source(&self) -> String {
        let lines = self.lines.iter().flat_map(|line| [line.text.as_str(), "\n"]);
        let supports = self.supports.iter().map(|support| support.source.as_str());
        String::from_iter(lines.chain(supports)) + &source::main(self.calls.len())
    }

    /// What `code` needs beside the library.
    pub fn support_for(&self, code: &str) -> String {
        let needed = self.supports.iter().filter(|support| code.contains(&support.name));
        needed.flat_map(|support| ["\n", &support.source]).collect()
    }

    /// The call that a line of the source makes. Lines count from 1.
    pub fn call_at(&self, line: usize) -> Option<&Call> {
        Some(&self.calls[self.lines.get(line.checked_sub(1)?)?.call?])
    }

    /// Leaves out these lines of the source, which do not compile. False if none can be left out.
    pub fn leave_out(&mut self, numbers: &[usize]) -> bool {
        let mut has_changed = false;
        for (line, _) in self.lines.iter_mut().zip(1..).filter(|(_, at)| numbers.contains(at)) {
            has_changed |= line.leave_out();
            self.usable.retain(|call| Some(*call) != line.call);
        }
        (self.usable, self.kinds) = feasible(&self.calls, std::mem::take(&mut self.usable));
        has_changed
    }

    /// How many calls deep the simplest values of `shapes` are. `None` if one cannot be built.
    pub fn depth_of(&self, shapes: &[Shape]) -> Option<usize> {
        deepest(shapes, &|ty| Some(self.kinds.get(ty)?.depth))
    }
}

fn making(result: &Ty) -> Option<Making> {
    let (ty, unwrap) = match result.as_standard() {
        Some(("Option", [inner])) => (inner, "$0.unwrap()"),
        Some(("Result", [inner, _])) => (inner, "$0.ok().unwrap()"),
        _ => (result, "$0"),
    };
    (matches!(ty, Ty::Own { .. }) && ty.has_name()).then(|| Making { ty: ty.clone(), unwrap })
}

/// Those of `candidates` whose arguments the others can make, and the types that they make.
fn feasible(calls: &[Call], mut candidates: Vec<usize>) -> (Vec<usize>, BTreeMap<Ty, Kind>) {
    let mut kinds: BTreeMap<Ty, Kind> = BTreeMap::new();
    let mut usable = Vec::new();
    for depth in 0.. {
        let of_object = |ty: &Ty| Some(kinds.get(ty)?.depth);
        let is_ready = |at: &mut usize| deepest(&calls[*at].parameters, &of_object).is_some();
        let ready = Vec::from_iter(candidates.extract_if(.., is_ready));
        if ready.is_empty() {
            break;
        }
        for &index in &ready {
            if let Some(Making { ty, .. }) = &calls[index].making {
                let kind = kinds.entry(ty.clone()).or_insert(Kind { depth, ..Kind::default() });
                kind.makers.push(index);
            }
            if let Some(kind) = calls[index].uses().and_then(|ty| kinds.get_mut(ty)) {
                kind.users.push(index);
            }
        }
        usable.extend(ready);
    }
    usable.sort_unstable();
    (usable, kinds)
}
