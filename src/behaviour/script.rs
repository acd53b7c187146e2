//! Writes an input out as Rust: a test that passes on the baseline, or the body of a benchmark.

use super::api::{Api, Shape, fill};
use super::input::{Input, Invocation, Value};
use super::judge::Difference;

pub fn test(api: &Api, input: &Input, difference: &Difference) -> String {
    let script = Script::of(api, input, Purpose::Test);
    let function = |lines: Vec<String>| {
        let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
        let support = api.support_for(&body);
        format!("#[test]\n#[allow(unused)]\nfn behaves_as_before() {{\n{body}}}\n{support}")
    };
    let Some(seen) = &difference.seen else {
        return function(script.statements.iter().map(|it| it.text(0)).collect());
    };
    let at = script.statements.iter().position(|it| it.variable == seen.variable).unwrap_or(0);
    let is_borrowed = matches!(script.statements[at].kind, Kind::Borrowed { .. });
    let shown = if is_borrowed { &script.statements } else { &script.statements[..=at] };
    let mut lines = Vec::from_iter(shown.iter().map(|it| it.text(seen.variable)));
    let later =
        shown[at + 1..].iter().rev().filter(|it| it.kind == Kind::Borrowed { is_dropped: true });
    lines.extend(later.map(|it| format!("drop(v{});", it.variable)));

    let name = if shown[at].kind == Kind::Maker { "made" } else { &format!("v{}", seen.variable) };
    if shown[at].kind == Kind::Maker {
        lines[at] = format!("let made = {};", shown[at].expression);
    }
    let actual = format!("format!(\"{{:?}}\", {})", seen.path.replace("$0", name));
    if seen.is_unordered {
        lines.push("let sorted = |text: &str| { let mut all = text.as_bytes().to_vec(); all.sort(); all };".to_owned());
        lines.push(format!("assert_eq!(sorted(&{actual}), sorted({:?}));", seen.baseline));
    } else {
        lines.push(format!("assert_eq!({actual}, {:?});", seen.baseline));
    }
    function(lines)
}

/// One statement a line. They need `black_box` in scope.
pub fn workload(api: &Api, input: &Input) -> String {
    let script = Script::of(api, input, Purpose::Benchmark);
    script.statements.iter().map(|statement| statement.text(0) + "\n").collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Result,
    Maker,
    Borrowed { is_dropped: bool },
}

/// Each is numbered as templates/probe/run.rs numbers it.
struct Statement {
    variable: usize,
    kind: Kind,
    expression: String,
    /// For a maker, a template that takes the object out of the expression.
    unwrap: &'static str,
}

impl Statement {
    /// A result is kept only if it is `observed`, since it may hold a borrow.
    fn text(&self, observed: usize) -> String {
        let Self { variable, kind, expression, unwrap } = self;
        match kind {
            Kind::Result if *variable != observed => format!("{expression};"),
            _ => {
                format!("let mut v{variable} = {};", fill(unwrap, std::slice::from_ref(expression)))
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Test,
    /// The compiler must not see the arguments, nor that the results go unused.
    Benchmark,
}

struct Script<'a> {
    api: &'a Api,
    purpose: Purpose,
    statements: Vec<Statement>,
}

impl<'a> Script<'a> {
    fn of(api: &'a Api, input: &Input, purpose: Purpose) -> Self {
        let mut script = Self { api, purpose, statements: Vec::new() };
        input.0.iter().for_each(|invocation| script.state(invocation, None));
        script
    }

    /// Adds a call whose result is not an object for others.
    fn state(&mut self, invocation: &Invocation, object: Option<&str>) {
        let call = self.call(invocation, object);
        let expression = match (self.purpose, self.api.calls[invocation.call].is_lazy) {
            (Purpose::Test, _) => call,
            (_, true) => format!("{call}.take(16384).for_each(|item| drop(black_box(item)))"),
            (_, false) => format!("black_box({call})"),
        };
        self.declare(Kind::Result, expression);
    }

    fn declare(&mut self, kind: Kind, expression: String) -> String {
        let variable = self.statements.len() + 1;
        self.statements.push(Statement { variable, kind, expression, unwrap: "$0" });
        format!("v{variable}")
    }

    fn call(&mut self, invocation: &Invocation, object: Option<&str>) -> String {
        let call = &self.api.calls[invocation.call];
        let borrow = if call.mutates() { "&mut " } else { "&" };
        let mut arguments = Vec::from_iter(object.map(|name| format!("{borrow}{name}")));
        let given = invocation.shapes(self.api).iter().zip(&invocation.arguments);
        for ((shape, value), twin) in given.zip(invocation.twins(self.api)) {
            let argument = match (twin.flatten(), self.purpose) {
                (Some(twin), _) => arguments[twin].clone(),
                (None, Purpose::Test) => self.value(shape, value),
                (None, Purpose::Benchmark) => format!("black_box({})", self.value(shape, value)),
            };
            arguments.push(argument);
        }
        if call.template.starts_with("$0.") {
            arguments[0] =
                arguments[0].trim_start_matches("&mut ").trim_start_matches('&').to_owned();
        }
        fill(&call.template, &arguments)
    }

    fn values(&mut self, shapes: &[Shape], values: &[Value]) -> Vec<String> {
        shapes.iter().zip(values).map(|(shape, value)| self.value(shape, value)).collect()
    }

    fn value(&mut self, shape: &Shape, value: &Value) -> String {
        match (shape, value) {
            (Shape::Borrowed { inner, ty, is_mut, is_slice }, _) => {
                let inner = self.value(inner, value);
                let name = self.declare(Kind::Borrowed { is_dropped: ty.has_own_part() }, inner);
                let borrow = if *is_mut { "&mut " } else { "&" };
                format!("{borrow}{name}{}", if *is_slice { "[..]" } else { "" })
            }
            (Shape::Integer(integer), Value::Integer(number)) if integer.is_signed => {
                format!("{number}{}", integer.name)
            }
            (Shape::Integer(integer), Value::Integer(number)) => {
                format!("{}{}", number.cast_unsigned(), integer.name)
            }
            (Shape::Float(name), &Value::Float(number)) => {
                match if name == "f32" { f64::from(number as f32) } else { number } {
                    f64::INFINITY => format!("{name}::INFINITY"),
                    f64::NEG_INFINITY => format!("{name}::NEG_INFINITY"),
                    number if number.is_nan() => format!("{name}::NAN"),
                    number => format!("{number:?}{name}"),
                }
            }
            (_, Value::Char(character)) => format!("{character:?}"),
            (_, Value::Text(text)) => {
                let run = |it: &[char]| format!("{:?}.repeat({})", it[0].to_string(), it.len());
                self.in_runs(&Vec::from_iter(text.chars()), run)
                    .unwrap_or_else(|| format!("{text:?}"))
            }
            (_, Value::Bytes(bytes)) => self
                .in_runs(bytes, |it| format!("vec![{}u8; {}]", it[0], it.len()))
                .unwrap_or_else(|| format!("&b\"{}\"[..]", bytes.escape_ascii())),
            (Shape::List { ty, .. }, Value::List(items)) if items.is_empty() => {
                format!("Vec::<{}>::new()", ty.spelled(""))
            }
            (Shape::List { element, .. }, Value::List(items)) => {
                let items = Vec::from_iter(items.iter().map(|item| self.value(element, item)));
                format!("vec![{}]", items.join(", "))
            }
            (Shape::Choice(forms), Value::Form { index, parts }) => {
                fill(&forms[*index].template, &self.values(&forms[*index].parts, parts))
            }
            (_, Value::Object { maker, steps }) => {
                let call = self.call(maker, None);
                let name = self.declare(Kind::Maker, call);
                let making = self.api.calls[maker.call].making.as_ref().expect("it is a maker");
                self.statements.last_mut().expect("it was just declared").unwrap = making.unwrap;
                steps.iter().for_each(|step| self.state(step, Some(&name)));
                name
            }
            _ => unreachable!("a value keeps its shape"),
        }
    }

    /// A static slice of `items`, written run by run, if that is far shorter than a literal. A
    /// benchmark would time the making of it.
    fn in_runs<T: PartialEq>(&self, items: &[T], spell: impl Fn(&[T]) -> String) -> Option<String> {
        const LEAST_MEAN_RUN: usize = 100;
        let runs = Vec::from_iter(items.chunk_by(T::eq));
        if self.purpose == Purpose::Benchmark || runs.len().max(1) * LEAST_MEAN_RUN > items.len() {
            return None;
        }
        let spelled = Vec::from_iter(runs.into_iter().map(spell)).join(", ");
        Some(format!("(&*[{spelled}].concat().leak())"))
    }
}
