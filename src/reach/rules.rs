//! Decides which benchmarks of one side the change may reach.
//!
//! One iteration does not show the work that a benchmark does once in a million. So what counts is
//! everything that the functions which it entered refer to, at any depth, whether or not that ran.
//!
//! Code outside the benchmarks may build their inputs, start a thread or hand them a pointer. So
//! what it refers to counts for every later benchmark. That code also refers to the benchmarks
//! themselves, to hand them to the harness. Those references alone are not followed: a function that
//! leads to a timing loop is never called rarely, and its trap shows when it runs.

use std::collections::HashSet;

use super::graph::{Graph, Item, ItemId};
use super::probe::Visit;

/// Their statics hold nothing that one benchmark computes for another, and nearly all code refers to them.
const RUNTIME_CRATES: [&str; 13] = [
    "std",
    "core",
    "alloc",
    "std_detect",
    "compiler_builtins",
    "paced_test",
    "bencher",
    "criterion",
    // criterion asks it in every benchmark.
    "page_size",
    "divan",
    "__rustc",
    "panic_unwind",
    // The standard library prints a backtrace with it. Its statics say what the processor can do.
    "memchr",
];

/// For each of `visits`, whether the change may reach it. With `shares_variables`, benchmarks are
/// closures, and the set-up of one may fill a variable that another captures.
pub fn reached(
    graph: &Graph,
    changed: &HashSet<ItemId>,
    visits: &[Visit],
    shares_variables: bool,
) -> Vec<bool> {
    let turn =
        graph.matching(|item| item.name.contains("pacer") && item.name.contains("5Turns4next"));
    let loops = graph.matching(|item| turn.iter().any(|id| item.references.contains(id)));
    let bodies = leading_to(graph, &loops);
    let state = graph.matching(|item| item.is_mutable && !is_of_runtime(item));
    // The executable itself is changed data. Every panic refers to this, so only a call counts.
    let finds_itself = graph.matching(|item| item.name.contains("11current_exe"));
    let no_limit = HashSet::new();

    // What the change has altered, and the statics that it may have written so far.
    let mut affected = changed.clone();
    let mut shared = HashSet::new();
    follow(graph, &graph.roots, &bodies, &mut shared);
    let (mut affects_the_rest, mut affects_threads) = (false, false);
    let mut reached = Vec::new();
    for visit in visits {
        follow(graph, &visit.on_the_way, &bodies, &mut shared);
        let entered = [&visit.set_up[..], &visit.in_loop].concat();
        let mut own = HashSet::new();
        follow(graph, &entered, &no_limit, &mut own);

        let cause = |items: &HashSet<ItemId>| {
            affected.intersection(items).min().map(|id| graph.items[*id].name.as_str())
        };
        let (shared_cause, own_cause) = (cause(&shared), cause(&own));
        tracing::debug!(
            benchmark = reached.len(),
            shared_cause,
            own_cause,
            "looked for the change"
        );
        // A loop that was inlined into the harness has no entry of its own to show what it runs.
        let is_unseen = !entered.iter().any(|id| loops.contains(id));
        let reads_itself =
            entered.iter().chain(&visit.on_the_way).any(|id| finds_itself.contains(id));
        affects_the_rest |= shared_cause.is_some() || is_unseen || reads_itself;
        let is_reached =
            affects_the_rest || own_cause.is_some() || (affects_threads && visit.has_threads);
        if is_reached {
            let builds_input = |id: &ItemId| affected.contains(id) && !bodies.contains(id);
            affects_the_rest |= shares_variables && visit.set_up.iter().any(builds_input);
            affects_threads |= visit.has_threads;
            affected.extend(own.intersection(&state));
        }
        reached.push(is_reached);
    }
    reached
}

/// Adds `starts` to `found`, with all that they refer to. No reference into `limit` is followed.
fn follow(graph: &Graph, starts: &[ItemId], limit: &HashSet<ItemId>, found: &mut HashSet<ItemId>) {
    let mut waiting = starts.to_vec();
    while let Some(id) = waiting.pop() {
        if found.insert(id) {
            let references = graph.items[id].references.iter();
            waiting.extend(references.filter(|next| !limit.contains(next)));
        }
    }
}

/// The functions from which references lead to one of `ends`.
fn leading_to(graph: &Graph, ends: &HashSet<ItemId>) -> HashSet<ItemId> {
    let mut users = vec![Vec::new(); graph.items.len()];
    for (id, item) in graph.items.iter().enumerate() {
        for reference in &item.references {
            users[*reference].push(id);
        }
    }
    let (mut found, mut waiting) = (HashSet::new(), Vec::from_iter(ends.iter().copied()));
    while let Some(id) = waiting.pop() {
        if found.insert(id) {
            waiting.extend(&users[id]);
        }
    }
    // A table of benchmarks may hold other things too, and no trap shows a read of it.
    let functions = graph.functions.iter().flat_map(|(_, items)| items.iter().copied());
    functions.filter(|id| found.contains(id)).collect()
}

fn is_of_runtime(item: &Item) -> bool {
    let path = format!("{:#}", rustc_demangle::demangle(&item.name));
    // A project may implement its own trait for a type of the standard library.
    let krate = path.trim_start_matches('<').split("::").next().unwrap_or_default();
    // These hold the address of a weak symbol, which only the loader writes.
    path.starts_with("_rust_extern_with_linkage_")
        || path.contains("::step_engineer_pacer::")
        || (RUNTIME_CRATES.contains(&krate) && !path.contains(" as "))
}
