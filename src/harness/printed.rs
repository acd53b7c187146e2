//! Harnesses that we cannot pace, and whose printed results we can read.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::Unit;

/// libtest's `test NAME ... bench: 1,234 ns/iter`, and the `NAME: 1234 ns/iter` of home-made harnesses.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:test )?(\S.*?)\s*(?:\.\.\. bench)?:\s+([\d,]+(?:\.\d+)?) ?ns/iter")
        .expect("a valid pattern")
});
/// iai and iai-callgrind print a benchmark's name, and its counts on indented lines below.
static INSTRUCTIONS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(\S.*?)\s*\n(?:[ \t].*\n)*?[ \t]+Instructions:\s+(\d+)")
        .expect("a valid pattern")
});

/// Each benchmark in `stdout`, with its figure.
pub fn read(stdout: &str) -> Vec<(String, Unit, f64)> {
    let found = |pattern: &Regex, unit: Unit| -> Vec<_> {
        let result = |parts: regex::Captures| {
            Some((parts[1].to_owned(), unit.clone(), parts[2].replace(',', "").parse().ok()?))
        };
        pattern.captures_iter(stdout).filter_map(result).collect()
    };
    [found(&TIME, Unit::Nanoseconds), found(&INSTRUCTIONS, Unit::Instructions)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_known_form_gives_its_name_and_figure() {
        for (stdout, name, unit, figure) in [
            (
                "test a::b   ... bench:   1,234.56 ns/iter (+/- 7.89) = 3 MB/s",
                "a::b",
                "ns",
                1234.56,
            ),
            ("test a ... ignored\nmix: 17 ns/iter\n", "mix", "ns", 17.0),
            (
                "fib\n  Instructions:    1735 (No change)\n  L1 Accesses:  2364\n",
                "fib",
                "instructions",
                1735.0,
            ),
            (
                "b::g::fib short:10\n  Baselines:  a|b\n  Instructions:  1734|N/A  (*****)\n",
                "b::g::fib short:10",
                "instructions",
                1734.0,
            ),
        ] {
            assert_eq!(read(stdout), [(name.to_owned(), unit.to_owned().into(), figure)]);
        }
        assert_eq!(read("ran 5000 times in 100 ms\n"), []);
    }
}
