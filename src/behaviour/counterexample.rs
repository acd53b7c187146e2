//! Writes an input out as a Rust test that passes on the baseline.

use super::api::{Api, Shape, fill};
use super::input::{Input, Invocation, Value};
use super::judge::Difference;

pub fn test(api: &Api, input: &Input, difference: &Difference) -> String {
    let mut script = Script { api, statements: Vec::new() };
    for invocation in &input.0 {
        let call = script.call(invocation, None);
        script.declare(Kind::Result, call);
    }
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

fn function(lines: Vec<String>) -> String {
    let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    format!("#[test]\n#[allow(unused)]\nfn behaves_as_before() {{\n{body}}}\n")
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

struct Script<'a> {
    api: &'a Api,
    statements: Vec<Statement>,
}

impl Script<'_> {
    fn declare(&mut self, kind: Kind, expression: String) -> String {
        let variable = self.statements.len() + 1;
        self.statements.push(Statement { variable, kind, expression, unwrap: "$0" });
        format!("v{variable}")
    }

    fn call(&mut self, invocation: &Invocation, object: Option<&str>) -> String {
        let call = &self.api.calls[invocation.call];
        let borrow = if call.mutates() { "&mut " } else { "&" };
        let mut arguments = Vec::from_iter(object.map(|name| format!("{borrow}{name}")));
        arguments.extend(self.values(invocation.shapes(self.api), &invocation.arguments));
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
            (_, Value::Text(text)) => format!("{text:?}"),
            (_, Value::Bytes(bytes)) => format!("&b\"{}\"[..]", bytes.escape_ascii()),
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
                for step in steps {
                    let call = self.call(step, Some(&name));
                    self.declare(Kind::Result, call);
                }
                name
            }
            _ => unreachable!("a value keeps its shape"),
        }
    }
}
