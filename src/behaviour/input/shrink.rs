//! Lists simpler versions of an input.

use super::{Input, Value, arguments, children, unborrowed};
use crate::behaviour::api::{Api, Shape};

const MAX_VERSIONS: usize = 300;
/// A sequence is cut in this many parts at most. Each part that goes makes the others smaller.
const MAX_PARTS: usize = 32;

/// Inputs that are each one edit simpler than `input`. Outer edits come first.
pub fn smaller(api: &Api, input: &Input) -> Vec<Input> {
    let shorter = without_parts(&input.0).into_iter().filter(|calls| !calls.is_empty());
    let mut versions = Vec::from_iter(shorter.map(Input));
    let mut original = input.clone();
    let roots = arguments(api, &mut original.0).into_iter().enumerate();
    let mut level = Vec::from_iter(roots.map(|(at, (shape, value))| (vec![at], shape, value)));
    while !level.is_empty() && versions.len() < MAX_VERSIONS {
        let mut deeper = Vec::new();
        for (path, shape, value) in level {
            for simpler in simpler(api, shape, value)
                .into_iter()
                .take(MAX_VERSIONS.saturating_sub(versions.len()))
            {
                versions.push(replaced(api, input, &path, simpler));
            }
            let inside = children(api, shape, value).into_iter().enumerate();
            deeper.extend(inside.map(|(at, (shape, it))| ([&path[..], &[at]].concat(), shape, it)));
        }
        level = deeper;
    }
    versions
}

fn replaced(api: &Api, input: &Input, path: &[usize], new: Value) -> Input {
    let mut input = input.clone();
    let (mut shape, mut value) = arguments(api, &mut input.0).swap_remove(path[0]);
    for at in &path[1..] {
        (shape, value) = children(api, shape, value).swap_remove(*at);
    }
    *value = new;
    input
}

/// `items` without all of them, without each half, without each quarter, and so on.
fn without_parts<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let sizes =
        std::iter::successors(Some(items.len()), |size| (*size > 1).then(|| size.div_ceil(2)));
    let sizes = sizes.filter(|size| *size > 0 && items.len() <= size * MAX_PARTS);
    let cuts = sizes.flat_map(|size| (0..items.len()).step_by(size).map(move |at| (at, at + size)));
    cuts.map(|(start, end)| [&items[..start], &items[end.min(items.len())..]].concat()).collect()
}

/// Shorter ones, and then ones in which some items are `plain`.
fn shorter_or_plainer<T: Clone + PartialEq>(items: &[T], plain: T) -> Vec<Vec<T>> {
    let size = items.len().div_ceil(MAX_PARTS).max(1);
    let plainer = (0..items.len()).step_by(size).map(|start| {
        let mut copy = items.to_vec();
        copy[start..items.len().min(start + size)].fill(plain.clone());
        copy
    });
    without_parts(items).into_iter().chain(plainer.filter(|copy| copy != items)).collect()
}

fn simpler(api: &Api, shape: &Shape, value: &Value) -> Vec<Value> {
    match (unborrowed(shape), value) {
        (_, &Value::Integer(number)) => {
            let nearer =
                [0, 1, 2, number / 256, number / 2, number - number / 8, number - number.signum()];
            let nearer = nearer.into_iter().filter(|it| it.unsigned_abs() < number.unsigned_abs());
            nearer.map(Value::Integer).collect()
        }
        (_, &Value::Float(number)) if number != 0.0 && number != 1.0 => {
            let whole = Some(number.trunc()).filter(|whole| whole.abs() < number.abs());
            [0.0, 1.0].into_iter().chain(whole).map(Value::Float).collect()
        }
        (_, Value::Char(character)) if *character != 'a' => vec![Value::Char('a')],
        (_, Value::Text(text)) => {
            let versions = shorter_or_plainer(&Vec::from_iter(text.chars()), 'a');
            versions.into_iter().map(|it| Value::Text(String::from_iter(it))).collect()
        }
        (_, Value::Bytes(bytes)) => {
            shorter_or_plainer(bytes, b'a').into_iter().map(Value::Bytes).collect()
        }
        (Shape::List { length: None, .. }, Value::List(items)) => {
            without_parts(items).into_iter().map(Value::List).collect()
        }
        (Shape::Choice(forms), Value::Form { index: 1.., .. }) if forms[0].parts.is_empty() => {
            vec![Value::Form { index: 0, parts: Vec::new() }]
        }
        (own, Value::Object { maker, steps }) => {
            let inputs = maker.shapes(api).iter().zip(&maker.arguments);
            let inner =
                inputs.filter(|(shape, _)| unborrowed(shape) == own).map(|(_, it)| it.clone());
            let object = |steps| Value::Object { maker: maker.clone(), steps };
            inner.chain(without_parts(steps).into_iter().map(object)).collect()
        }
        _ => Vec::new(),
    }
}
