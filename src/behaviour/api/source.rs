//! Writes a probe's source. Each call and each observation has a line of its own, so that one that
//! does not compile can be left out.

use super::Call;
use super::shape::{Shape, fill};
use super::ty::Ty;
use super::views::{Views, plainness_test};

/// A generic type can name ever larger instances of itself.
const MAX_OBSERVED_TYPES: usize = 400;

#[derive(Clone)]
pub struct Line {
    pub text: String,
    /// What takes its place if it does not compile.
    stub: String,
    /// The call that it makes.
    pub call: Option<usize>,
}

impl Line {
    fn optional(text: String) -> Self {
        Self { text, stub: String::new(), call: None }
    }

    fn fixed(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { stub: text.clone(), text, call: None }
    }

    /// Says whether that changed it.
    pub fn leave_out(&mut self) -> bool {
        std::mem::replace(&mut self.text, self.stub.clone()) != self.stub
    }
}

/// The calls are numbered from `first`.
pub fn lines(calls: &[Call], first: usize, mut views: Views) -> Vec<Line> {
    let mut lines = Vec::new();
    for (index, call) in (first..).zip(calls) {
        let head = format!("fn call{index}(run: &mut Run, role: Role) -> Option<()>");
        lines.push(Line {
            text: format!("{head} {{ {} }}", body(call, &mut views)),
            stub: format!("{head} {{ None }}"),
            call: Some(index),
        });
    }
    for index in 0.. {
        let Some(ty) = views.types.get(index).cloned() else { break };
        let stub = format!("fn see{index}<T: ?Sized>(run: &mut Run, value: &T) {{");
        if index >= MAX_OBSERVED_TYPES {
            lines.push(Line::fixed(stub + "}"));
            continue;
        }
        let text = format!("fn see{index}(run: &mut Run, value: &{}) {{", ty.spelled("'_"));
        lines.push(Line { text, stub, call: None });
        lines.push(Line::fixed("if run.has_seen_enough() { return; }"));
        lines.extend(views.of_own(&ty).into_iter().map(Line::optional));
        lines.push(Line::fixed("}"));
    }
    lines
}

pub fn main(calls: usize) -> String {
    let table = Vec::from_iter((0..calls).map(|index| format!("call{index}"))).join(", ");
    let plainness = plainness_test();
    format!("use step_engineer_probe::*;\n{plainness}fn main() {{ serve(&[{table}]) }}\n")
}

fn body(call: &Call, views: &mut Views) -> String {
    let mut body = String::new();
    for (at, shape) in call.parameters.iter().enumerate() {
        let mut value = decoder(shape, views);
        if let (0, Some(ty), Shape::Borrowed { is_mut, .. }) = (at, call.uses(), shape) {
            let (ty, borrow) = (ty.spelled("'static"), if *is_mut { "&mut *" } else { "&*" });
            value = format!(
                "match role {{ Role::Use(it) => unsafe {{ {borrow}it.cast::<{ty}>() }}, _ => {value} }}"
            );
        }
        if let Some(twin) = call.twin_of(at) {
            value = format!("if run.number() == 1 {{ a{twin} }} else {{ {value} }}");
        }
        body += &format!("let a{at} = {value}; ");
    }
    let arguments = Vec::from_iter((0..call.parameters.len()).map(|at| format!("a{at}")));
    body += &format!("run.begin(); let value = {}; ", fill(&call.template, &arguments));
    if let Some(making) = &call.making {
        let (status, test) = match making.unwrap {
            "$0" => (String::new(), "true"),
            _ => {
                let (status, test, _) = views.of_failure(&call.result);
                (status, test)
            }
        };
        body += &format!(
            "if let Role::Make(place) = role {{ {status} if !{test} {{ return None; }} \
             unsafe {{ *place.cast::<Option<{}>>() = Some({}); }} return Some(()); }} ",
            making.ty.spelled("'static"),
            fill(making.unwrap, &["value".to_owned()]),
        );
    }
    // A builder that hands itself back would be observed after each of its steps.
    let returns_itself =
        matches!(&call.result, Ty::Reference { to, .. } if Some(&**to) == call.uses());
    let seen = if returns_itself { String::new() } else { views.of_owned(&call.result) };
    format!("{body}{seen} Some(())")
}

/// An expression that reads a value from the input. `input::encode` writes what it reads.
fn decoder(shape: &Shape, views: &mut Views) -> String {
    match shape {
        Shape::Integer(integer) => format!("(run.integer() as {})", integer.name),
        Shape::Float(name) => format!("(f64::from_bits(run.number()) as {name})"),
        Shape::Char => "run.character()".to_owned(),
        Shape::Text => "run.text()".to_owned(),
        Shape::Bytes => "run.bytes()".to_owned(),
        Shape::List { element, .. } => format!(
            "{{ let mut all = Vec::new(); for _ in 0..run.number() {{ all.push({}); }} all }}",
            decoder(element, views)
        ),
        Shape::Object(ty) => format!("run.object::<{}>()?", ty.spelled("'static")),
        Shape::Borrowed { inner, ty, is_mut, is_slice } => {
            let seen = if *is_mut { views.of_borrowed(ty) } else { String::new() };
            let is_dropped = ty.has_own_part();
            format!(
                "{{ let it = {}; &{}(*run.keep(it, {is_dropped}, |run, value| {{ {seen} }})){} }}",
                decoder(inner, views),
                if *is_mut { "mut " } else { "" },
                if *is_slice { "[..]" } else { "" },
            )
        }
        Shape::Choice(forms) => {
            let mut arms = forms.iter().map(|form| {
                let parts = Vec::from_iter(form.parts.iter().map(|part| decoder(part, views)));
                fill(&form.template, &parts)
            });
            if forms.len() == 1 {
                return arms.next().unwrap_or_default();
            }
            let arms: String =
                arms.enumerate().map(|(at, arm)| format!("{at} => {arm}, ")).collect();
            format!("match run.number() {{ {arms}_ => return None }}")
        }
    }
}
