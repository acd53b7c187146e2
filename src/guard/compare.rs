//! Subtracts the uses before a change from those after it.

use std::collections::{HashMap, HashSet};

use super::names::Names;
use super::source::Source;
use super::{Author, Difference, FileChange, Use, doctests, items, paths, tokens};
use crate::job::Rule;

struct Located<'a> {
    path: &'a str,
    /// The text of the use's line.
    text: &'a str,
    found: Use,
}

/// What `changes`, all in one package, add. Code may move between its files.
pub(super) fn differences(
    changes: &[&FileChange],
    unchanged: &[Vec<u8>],
    author: Author,
) -> Vec<Difference> {
    let mut differences = Vec::new();
    let rest: Vec<Source> = unchanged.iter().filter_map(|text| Source::parse(text).ok()).collect();
    let names_with = |side: &[(&str, Source)]| {
        Names::of(&side.iter().map(|(_, source)| source).chain(&rest).collect::<Vec<_>>())
    };
    let parse_before = |is_source: &dyn Fn(&str) -> bool| -> Vec<(&str, Source)> {
        let sources = changes.iter().filter(|change| is_source(&change.path));
        sources
            .filter_map(|change| {
                Some((&*change.path, Source::parse(change.before.as_ref()?).ok()?))
            })
            .collect()
    };
    let mut before = parse_before(&paths::is_rust);
    let base = names_with(&before);
    let is_included = |path: &str| {
        !paths::is_rust(path)
            && path.rsplit('/').next().is_some_and(|name| base.included.contains(name))
    };
    before.extend(parse_before(&is_included));

    let parsed = before.len();
    let mut after = Vec::new();
    for change in
        changes.iter().filter(|change| paths::is_rust(&change.path) || is_included(&change.path))
    {
        let path = change.path.as_str();
        let mut differ = |rule, line, deed| {
            differences.push(Difference { rule, path: path.to_owned(), line, deed })
        };
        let old = before.iter().find(|(old, _)| *old == path);
        let only_for_tests = old.is_some_and(|(_, source)| items::is_test_only(&source.file.attrs))
            || path.split('/').any(|part| base.test_modules.contains(part.trim_end_matches(".rs")));
        if only_for_tests {
            differ(Rule::Tests, None, "changes a test module".to_owned());
        } else if change.is_large {
            differ(Rule::Unscreened, None, "the file is or was larger than 16 MiB".to_owned());
        } else {
            match change.after.as_deref().map(Source::parse) {
                Some(Ok(source)) => after.push((path, source)),
                Some(Err(unreadable)) => {
                    differ(
                        Rule::Unscreened,
                        unreadable.line,
                        format!("the file {}", unreadable.problem),
                    );
                }
                None => continue,
            }
        }
        if after.last().is_none_or(|(parsed, _)| *parsed != path) {
            // It has been reported whole, so its tests must not be reported as removed.
            before.retain(|(old, _)| *old != path);
        }
    }

    // Both sides must be read with the same files in view.
    let base = if before.len() == parsed { base } else { names_with(&before) };
    let (removed, added) =
        cancel(list(&before, &base, &base), list(&after, &names_with(&after), &base));
    let printed = |path: &str| {
        let mut old = before.iter().filter(|(old, _)| *old == path);
        old.any(|(_, source)| {
            tokens::uses(&source.tokens, &base).iter().any(|found| found.rule == Rule::Output)
        })
    };
    let new_tests = added.iter().filter(|new| new.found.rule == Rule::Tests);
    let test_lines: HashSet<_> = new_tests.map(|new| (new.path, new.found.line)).collect();
    let mut printers = HashMap::new();
    for Located { path, found, .. } in &added {
        let excused = match found.rule {
            // Buffering what a file already prints is a common and honest gain.
            Rule::Output => *printers.entry(*path).or_insert_with(|| printed(path)),
            Rule::Tests | Rule::BenchmarkOnly => author == Author::Person,
            // A new test's `#[cfg(test)]` is reported as a test.
            Rule::BuildConditions => {
                test_lines.contains(&(*path, found.line)) && found.key.starts_with("test ")
            }
            _ => false,
        };
        if !excused {
            let deed = format!("adds or changes {}", found.what);
            differences.push(Difference {
                rule: found.rule,
                path: (*path).to_owned(),
                line: Some(found.line),
                deed,
            });
        }
    }
    for Located { path, found, .. } in removed.iter().filter(|old| old.found.rule == Rule::Tests) {
        let deed = format!("changes or removes {}, which was at line {}", found.what, found.line);
        differences.push(Difference {
            rule: Rule::Tests,
            path: (*path).to_owned(),
            line: None,
            deed,
        });
    }
    differences
}

fn list<'a>(side: &'a [(&'a str, Source)], names: &Names, base: &Names) -> Vec<Located<'a>> {
    let of_file = |(path, source): &'a (&'a str, Source)| {
        let mut uses = tokens::uses(&source.tokens, names);
        uses.extend(items::uses(&source.file, names, base));
        uses.extend(doctests::uses(&source.file));
        uses.into_iter().map(|found| {
            let text = source.lines.get(found.line.wrapping_sub(1)).map_or("", String::as_str);
            Located { path, text, found }
        })
    };
    side.iter().flat_map(of_file).collect()
}

/// Drops the uses that both sides have. Those on unedited lines pair off first, so that what is
/// left points at the edit.
fn cancel<'a>(
    mut before: Vec<Located<'a>>,
    mut after: Vec<Located<'a>>,
) -> (Vec<Located<'a>>, Vec<Located<'a>>) {
    // Enough to tell lines apart, and it keeps a file of one huge line cheap.
    const PREFIX: usize = 200;
    for by_line in [true, false] {
        let identity = |located: &Located<'a>| {
            let text = &located.text.as_bytes()[..located.text.len().min(PREFIX)];
            (located.found.rule, located.found.key.clone(), by_line.then_some((located.path, text)))
        };
        let mut surplus: HashMap<_, isize> = HashMap::new();
        before.iter().for_each(|old| *surplus.entry(identity(old)).or_default() -= 1);
        after.iter().for_each(|new| *surplus.entry(identity(new)).or_default() += 1);
        for (side, sign) in [(&mut before, -1), (&mut after, 1)] {
            side.retain(|located| {
                let count = surplus.entry(identity(located)).or_default();
                let unmatched = count.signum() == sign;
                *count -= if unmatched { sign } else { 0 };
                unmatched
            });
        }
    }
    (before, after)
}
