//! Callgrind, on Linux. It counts instructions, so it needs neither root nor hardware counters.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::costs::{Costs, Place};

/// Criterion's timing loops. Counting only inside them leaves out the benchmark's setup.
const TIMING_LOOPS: [&str; 4] = ["iter", "iter_custom", "iter_batched", "iter_batched_ref"];

/// The arguments for `valgrind`, up to the program to run.
pub(super) fn arguments(output: &Path, only_timing_loops: bool) -> Vec<String> {
    let fixed = [
        "--quiet",
        "--tool=callgrind",
        "--vgdb=no",
        "--dump-instr=yes",
        "--dump-line=no",
        "--compress-strings=no",
        "--compress-pos=no",
    ];
    let loops = TIMING_LOOPS.iter().filter(|_| only_timing_loops);
    let output = output.display().to_string().replace('%', "%%");
    fixed
        .into_iter()
        .map(str::to_owned)
        .chain([format!("--callgrind-out-file={output}")])
        .chain(loops.map(|name| format!("--toggle-collect=*Bencher*::{name}")))
        .collect()
}

/// Reads the output. `locate` finds the project's line for an address of an object file.
pub(super) fn parse(text: &str, mut locate: impl FnMut(&str, u64) -> Option<Place>) -> Costs {
    let mut costs = Costs::default();
    let (mut object, mut function, mut callee) = ("", "", "");
    let mut is_call = false;
    let mut reaches_project = HashSet::new();
    let mut callers: HashMap<&str, HashSet<&str>> = HashMap::new();
    let mut calls: HashMap<(Place, &str), u64> = HashMap::new();
    for line in text.lines() {
        if let Some((address, cost)) = cost_line(line) {
            let place = locate(object, address);
            if std::mem::take(&mut is_call) {
                callers.entry(callee).or_default().insert(function);
                if let Some(place) = place {
                    let sum = calls.entry((place, callee)).or_default();
                    *sum = sum.saturating_add(cost);
                }
                continue;
            }
            reaches_project.extend(place.is_some().then_some(function));
            costs.add_function(function, cost);
            place.into_iter().for_each(|place| costs.add_line(place, cost));
            continue;
        }
        // Callgrind marks deeper levels of a recursion with `'2`.
        match line.split_once('=').map(|(key, value)| (key, value.trim_end_matches("'2"))) {
            Some(("ob", value)) => object = value,
            Some(("fn", value)) => function = value,
            Some(("cfn", value)) => callee = value,
            Some(("calls", _)) => is_call = true,
            _ => {}
        }
    }
    // A call into a library is charged to the line that makes it, unless it leads back into the
    // project, whose lines would then count twice.
    let mut pending = Vec::from_iter(reaches_project.iter().copied());
    while let Some(function) = pending.pop() {
        let its_callers = callers.remove(function).into_iter().flatten();
        pending.extend(its_callers.filter(|caller| reaches_project.insert(caller)));
    }
    for ((place, _), cost) in calls.into_iter().filter(|((_, to), _)| !reaches_project.contains(to))
    {
        costs.add_line(place, cost);
    }
    costs
}

fn cost_line(line: &str) -> Option<(u64, u64)> {
    let (address, cost) = line.strip_prefix("0x")?.split_once(' ')?;
    Some((u64::from_str_radix(address, 16).ok()?, cost.trim().parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `main` calls a harness, which calls `distinct`, which calls `memcmp`.
    const OUTPUT: &str = "events: Ir
ob=/bench
fn=main
cfn=harness
calls=1 0x90
0x1 100
fn=harness
cfn=distinct
calls=1 0x4
0x90 100
fn=distinct
0x4 30
cob=/libc.so
cfn=memcmp
calls=7 0x4
0x5 60
fn=distinct'2
0x5 10
ob=/libc.so
fn=memcmp
0x4 60
";

    #[test]
    fn library_code_is_charged_to_the_line_that_calls_it_and_only_once() {
        let locate = |object: &str, address| {
            (object == "/bench" && address < 0x10).then(|| ("a.rs".to_owned(), address as usize))
        };
        let profile = parse(OUTPUT, locate).rank("", "").unwrap();
        let functions: Vec<_> =
            profile.functions.iter().map(|hot| (&*hot.name, hot.share)).collect();
        assert_eq!(functions, [("memcmp", 0.6), ("distinct", 0.4)]);
        let lines: Vec<_> = profile.lines.iter().map(|hot| (hot.line, hot.share)).collect();
        assert_eq!(lines, [(5, 0.7), (4, 0.3)]);
    }
}
