//! What a probe is given: calls, with typed arguments.
//!
//! Inputs are trees and not bytes. So an edit keeps a text valid and an object's calls whole, and a
//! counterexample can be shrunk and written out as Rust.

mod generate;
mod mutate;
mod scalars;
mod shrink;
#[cfg(test)]
mod tests;
mod text;
mod words;

pub use self::generate::Generator;
pub use self::shrink::smaller;
pub use self::words::Words;
use super::api::{Api, Shape};

#[derive(Clone, Debug, PartialEq)]
pub struct Input(pub Vec<Invocation>);

#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub call: usize,
    /// For the call's last parameters. A step lacks the first, which is its object.
    pub arguments: Vec<Value>,
    /// Whether equal references are one and the same.
    pub shares: bool,
}

/// A value of some [`Shape`]. A borrowed one is that of what it borrows.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(i128),
    Float(f64),
    Char(char),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Object { maker: Box<Invocation>, steps: Vec<Invocation> },
    Form { index: usize, parts: Vec<Value> },
}

impl Invocation {
    /// The shapes of its arguments.
    pub fn shapes<'a>(&self, api: &'a Api) -> &'a [Shape] {
        let parameters = &api.calls[self.call].parameters;
        &parameters[parameters.len() - self.arguments.len()..]
    }

    /// For each argument: `None` if it has no twin, and else the twin's parameter if it is the same reference.
    pub fn twins(&self, api: &Api) -> Vec<Option<Option<usize>>> {
        let call = &api.calls[self.call];
        let skipped = call.parameters.len() - self.arguments.len();
        let is_same = |twin: usize, at: usize| {
            let [first, second] = [twin, at].map(|at| {
                let mut encoder = Encoder { api, bytes: Vec::new() };
                encoder.value(&call.parameters[at], &self.arguments[at - skipped]);
                encoder.bytes
            });
            first == second
        };
        let shared = |at| {
            let twin = call.twin_of(at)?;
            Some((self.shares && twin >= skipped && is_same(twin, at)).then_some(twin))
        };
        (skipped..call.parameters.len()).map(shared).collect()
    }
}

/// What lies behind any references.
fn unborrowed(shape: &Shape) -> &Shape {
    if let Shape::Borrowed { inner, .. } = shape { unborrowed(inner) } else { shape }
}

/// The values directly inside `value`, with their shapes.
fn children<'a, 'v>(
    api: &'a Api,
    shape: &'a Shape,
    value: &'v mut Value,
) -> Vec<(&'a Shape, &'v mut Value)> {
    match (unborrowed(shape), value) {
        (Shape::List { element, .. }, Value::List(items)) => {
            items.iter_mut().map(|item| (&**element, item)).collect()
        }
        (Shape::Choice(forms), Value::Form { index, parts }) => {
            forms[*index].parts.iter().zip(parts).collect()
        }
        (_, Value::Object { maker, steps }) => {
            arguments(api, [&mut **maker].into_iter().chain(steps))
        }
        _ => Vec::new(),
    }
}

fn arguments<'a, 'v>(
    api: &'a Api,
    invocations: impl IntoIterator<Item = &'v mut Invocation>,
) -> Vec<(&'a Shape, &'v mut Value)> {
    invocations.into_iter().flat_map(|it| it.shapes(api).iter().zip(&mut it.arguments)).collect()
}

impl Input {
    /// The call that it begins with.
    pub fn root(&self) -> usize {
        self.0[0].call
    }

    /// As templates/probe/run.rs reads it.
    pub fn encode(&self, api: &Api) -> Vec<u8> {
        let mut encoder = Encoder { api, bytes: Vec::new() };
        encoder.invocations(&self.0);
        encoder.bytes
    }

    /// Calls `visit` on every value, with its shape.
    pub fn visit(&mut self, api: &Api, visit: &mut impl FnMut(&Shape, &mut Value)) {
        let mut pending = arguments(api, &mut self.0);
        while let Some((shape, value)) = pending.pop() {
            visit(unborrowed(shape), value);
            pending.extend(children(api, shape, value));
        }
    }

    /// The bytes of its texts, and the number of its other scalars.
    pub fn size(&mut self, api: &Api) -> usize {
        let mut size = 0;
        self.visit(api, &mut |_, value| {
            size += match value {
                Value::Text(text) => text.len(),
                Value::Bytes(bytes) => bytes.len(),
                Value::List(_) | Value::Form { .. } => 0,
                Value::Object { steps, .. } => steps.len(),
                _ => 1,
            }
        });
        size
    }

    /// Whether `holds` for a value that is not an element of a list.
    pub fn has_argument(&self, holds: &impl Fn(&Value) -> bool) -> bool {
        fn within(value: &Value, holds: &impl Fn(&Value) -> bool) -> bool {
            let any = |values: &[Value]| values.iter().any(|it| within(it, holds));
            match value {
                Value::Form { parts, .. } => any(parts),
                Value::Object { maker, steps } => {
                    any(&maker.arguments) || steps.iter().any(|step| any(&step.arguments))
                }
                _ => holds(value),
            }
        }
        self.0.iter().flat_map(|it| &it.arguments).any(|value| within(value, holds))
    }
}

struct Encoder<'a> {
    api: &'a Api,
    bytes: Vec<u8>,
}

impl Encoder<'_> {
    fn number(&mut self, number: usize) {
        self.bytes.extend_from_slice(&(number as u64).to_le_bytes());
    }

    fn invocations(&mut self, invocations: &[Invocation]) {
        self.number(invocations.len());
        invocations.iter().for_each(|invocation| self.invocation(invocation));
    }

    fn invocation(&mut self, invocation: &Invocation) {
        self.number(invocation.call);
        let arguments = invocation.shapes(self.api).iter().zip(&invocation.arguments);
        for ((shape, value), twin) in arguments.zip(invocation.twins(self.api)) {
            twin.iter().for_each(|same| self.number(same.is_some().into()));
            if twin.flatten().is_none() {
                self.value(shape, value);
            }
        }
    }

    fn values(&mut self, shapes: &[Shape], values: &[Value]) {
        shapes.iter().zip(values).for_each(|(shape, value)| self.value(shape, value));
    }

    fn slice(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    fn value(&mut self, shape: &Shape, value: &Value) {
        match (unborrowed(shape), value) {
            (_, Value::Integer(number)) => self.bytes.extend_from_slice(&number.to_le_bytes()),
            (_, Value::Float(number)) => self.bytes.extend_from_slice(&number.to_le_bytes()),
            (_, Value::Char(character)) => self.number(*character as usize),
            (_, Value::Text(text)) => self.slice(text.as_bytes()),
            (_, Value::Bytes(bytes)) => self.slice(bytes),
            (_, Value::Object { maker, steps }) => {
                self.invocation(maker);
                self.invocations(steps);
            }
            (Shape::List { element, .. }, Value::List(items)) => {
                self.number(items.len());
                items.iter().for_each(|item| self.value(element, item));
            }
            (Shape::Choice(forms), Value::Form { index, parts }) => {
                if forms.len() > 1 {
                    self.number(*index);
                }
                self.values(&forms[*index].parts, parts);
            }
            _ => unreachable!("a value keeps its shape"),
        }
    }
}
