//! `sample`, on macOS. It records call stacks on a timer, and comes with the system.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::costs::{Costs, Place};

/// A line of the call graph: its indent, its count, and for a frame its symbol, image and address.
static NODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([ +!:|]+)(\d+) (.+?)(?:  \(in (.+?)\).*?\[0x([0-9a-f]+).*)?$").expect("a regex")
});
static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new("::h[0-9a-f]{16}.*").expect("a regex"));

/// The arguments for `sample`, which waits for a process with this name to start.
pub(super) fn arguments(process: &str, seconds: u64, output: &Path) -> Vec<String> {
    let (seconds, output) = (seconds.to_string(), output.display().to_string());
    [process, &seconds, "-wait", "-mayDie", "-file", &output].map(str::to_owned).into()
}

struct Node<'a> {
    indent: usize,
    name: &'a str,
    /// Its samples, less those of the callees that were read so far.
    own: u64,
    /// The deepest line of the project on the stack down to here.
    place: Option<Place>,
    is_counted: bool,
}

/// Reads a report. `locate` finds the project's line for an offset into the image named `program`.
pub(super) fn parse(
    text: &str,
    program: &str,
    only_timing_loops: bool,
    mut locate: impl FnMut(u64) -> Option<Place>,
) -> Costs {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let header = text.lines().find_map(|line| line.strip_prefix("Load Address:"));
    let load_address = header.and_then(|value| hex(value.trim().trim_start_matches("0x")));
    let graph = text.lines().skip_while(|line| *line != "Call graph:").skip(1);
    let (mut costs, mut stack) = (Costs::default(), Vec::<Node>::new());
    for parts in graph.map_while(|line| NODE.captures(line)) {
        let (indent, count) = (parts[1].len(), parts[2].parse().unwrap_or(0));
        while let Some(done) = stack.pop_if(|node| node.indent >= indent) {
            record(done, &mut costs);
        }
        let name = parts.get(3).map_or("", |name| name.as_str());
        let is_ours = parts.get(4).is_some_and(|image| image.as_str() == program);
        let address = parts.get(5).filter(|_| is_ours).and_then(|digits| hex(digits.as_str()));
        // A caller's address is the one that it returns to, which may belong to its next line.
        let offset =
            address.zip(load_address).and_then(|(at, base)| at.checked_sub(base)?.checked_sub(1));
        let mut place = offset.and_then(&mut locate);
        let mut is_counted = !only_timing_loops || name.contains("Bencher");
        if let Some(caller) = stack.last_mut() {
            caller.own = caller.own.saturating_sub(count);
            place = place.or_else(|| caller.place.clone());
            is_counted |= caller.is_counted;
        }
        stack.push(Node { indent, name, own: count, place, is_counted });
    }
    stack.into_iter().for_each(|node| record(node, &mut costs));
    costs
}

fn record(node: Node, costs: &mut Costs) {
    if node.is_counted {
        costs.add_function(&HASH.replace(node.name, ""), node.own);
        node.place.into_iter().for_each(|place| costs.add_line(place, node.own));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Invented, in the layout of real reports.
    const REPORT: &str = "Analysis of sampling bench (pid 7) every 1 millisecond
Load Address:    0x100000000

Call graph:
    150 Thread_1   DispatchQueue_1: com.apple.main-thread  (serial)
      150 start  (in dyld) + 6076  [0x18e903e00]
        100 criterion::bencher::Bencher$LT$M$GT$::iter::h0123456789abcdef  (in bench) + 52  [0x100000100]
        + 70 words::distinct::h0123456789abcdef  (in bench) + 96  [0x100000201]  cmp.rs:154
        + ! 60 _platform_memcmp  (in libsystem_platform.dylib) + 4,20,...  [0x18ecf0301,0x18ecf0311,...]
        + 30 words::distinct::h0123456789abcdef  (in bench) + 12,40  [0x100000301,0x100000321]  lib.rs:4
        50 bench::setup::h0123456789abcdef  (in bench) + 8  [0x100000401]

Total number in stack (recursive counted multiple, when >=5):
        99999       start  (in dyld) + 6076  [0x18e903e00]
";

    #[test]
    fn samples_go_to_their_function_and_to_the_deepest_line_of_the_project() {
        let locate = |offset| match offset {
            0x200 => Some(("src/lib.rs".to_owned(), 5)),
            0x300 => Some(("src/lib.rs".to_owned(), 4)),
            _ => None,
        };
        let profile = parse(REPORT, "bench", true, locate).rank("", "").unwrap();
        let functions: Vec<_> =
            profile.functions.iter().map(|hot| (&*hot.name, hot.share)).collect();
        assert_eq!(functions, [("_platform_memcmp", 0.6), ("words::distinct", 0.4)]);
        let lines: Vec<_> = profile.lines.iter().map(|hot| (hot.line, hot.share)).collect();
        assert_eq!(lines, [(5, 0.7), (4, 0.3)]);
        assert_eq!(parse(REPORT, "bench", false, locate).rank("", "").unwrap().functions.len(), 3);
    }
}
