//! What the comparison of behaviour found, in words that every report and the terminal share.

use super::evidence::{Item, Tone};
use crate::record::{Behaviour, BehaviourVerdict};
use crate::text::first_names;
use crate::units::{counted, slower_input};

/// How much was compared comes first.
pub fn items(behaviour: &Behaviour) -> Vec<Item> {
    let item = |tone, label, text| Item { tone, label, text, ..Item::default() };
    let missed = behaviour.lines_not_reached.iter().map(|it| it.last + 1 - it.first).sum::<usize>();
    let extent = format!(
        "{} gave the same results, and ran {} of {}",
        counted(behaviour.inputs, "generated input"),
        behaviour.lines_reached,
        counted(behaviour.lines_reached + missed, "changed line"),
    );
    let mut items = vec![match behaviour.verdict {
        BehaviourVerdict::Same => item(Tone::Good, "Same", extent),
        BehaviourVerdict::Unchecked => item(Tone::Caution, "Unchecked", extent),
        BehaviourVerdict::Differs => {
            return vec![item(Tone::Bad, "Differs", format!("on one input, after {extent}"))];
        }
    }];
    let functions = behaviour.functions_not_reached.iter().map(ToString::to_string);
    let lines = behaviour.lines_not_reached.iter().map(ToString::to_string);
    for (label, names) in
        [("Not called", Vec::from_iter(functions)), ("Not reached", lines.collect())]
    {
        items.extend((!names.is_empty()).then(|| item(Tone::Caution, label, first_names(&names))));
    }
    items.extend(
        behaviour.not_probed.iter().map(|why| Item::message(Tone::Caution, "No probe", why)),
    );
    if behaviour.answers_where_baseline_panics {
        let text = "the new code answers on some inputs on which the old code panics".to_owned();
        items.push(item(Tone::Caution, "For review", text));
    }
    if behaviour.written_probes > 0 {
        let text = format!("a model wrote {}", counted(behaviour.written_probes, "probe"));
        items.push(item(Tone::Neutral, "Probes", text));
    }
    items.extend(behaviour.slower_inputs.iter().map(|input| Item {
        excerpt: input.excerpt(),
        ..item(Tone::Caution, "Slower", slower_input(input))
    }));
    items
}
