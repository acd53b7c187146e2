//! A job's paths and lists of paths.
//!
//! A list may have 10,000 globs. One automaton for them all is past the regex engine's limits, and
//! takes seconds to build. So each glob is filed under a piece of plain text that its matches must
//! hold, and is compiled and tried only for a path that holds that piece.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use anyhow::{Result, ensure};
use globset::{Glob, GlobBuilder, GlobMatcher};

/// These two keep a glob within what the regex engine compiles, so that compiling late cannot fail.
const MAX_BRACES: usize = 32;
const MAX_GLOB_BYTES: usize = 8192;

/// Matches paths by glob, by their exact name, or by a folder that holds them.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<Pattern>,
    /// Finds the rarest plain piece of each pattern, numbered as `patterns` are.
    pieces: Option<AhoCorasick>,
    /// The folder that the patterns start from, relative to the paths' own root.
    folder: PathBuf,
}

impl Globs {
    pub fn new(folder: &Path, patterns: &[String]) -> Result<Self> {
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for piece in patterns.iter().flat_map(|pattern| plain_pieces(pattern)) {
            *counts.entry(piece).or_default() += 1;
        }
        let rarest = patterns
            .iter()
            .map(|pattern| plain_pieces(pattern).min_by_key(|piece| counts[piece]).unwrap_or(""));
        Ok(Self {
            patterns: patterns.iter().map(|text| Pattern::new(text)).collect::<Result<_>>()?,
            pieces: Some(AhoCorasick::new(rarest)?),
            folder: folder.to_owned(),
        })
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.matching(path.as_ref()).next().is_some()
    }

    /// The first pattern that matches none of `paths`.
    pub fn unmatched(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<&str> {
        let mut matched = HashSet::new();
        for path in paths {
            matched.extend(self.matching(path.as_ref()));
        }
        let index = (0..self.patterns.len()).find(|index| !matched.contains(index))?;
        Some(&self.patterns[index].text)
    }

    /// The numbers of the patterns that match `path`.
    fn matching(&self, path: &Path) -> impl Iterator<Item = usize> {
        let inner = path.strip_prefix(&self.folder).ok();
        self.pieces.as_ref().zip(inner).into_iter().flat_map(move |(pieces, path)| {
            let found = pieces.find_overlapping_iter(path.as_os_str().as_encoded_bytes());
            let candidates: HashSet<usize> =
                found.map(|piece| piece.pattern().as_usize()).collect();
            candidates.into_iter().filter(move |&index| self.patterns[index].matches(path))
        })
    }
}

/// Text that every match of `pattern` holds. What lies between its brackets or braces is passed over.
fn plain_pieces(pattern: &str) -> impl Iterator<Item = &str> {
    let before_choices = pattern.trim().split(['[', '{', '\\']).next();
    let after_choices = pattern.trim().rsplit([']', '}', '\\']).next();
    let ends = before_choices.into_iter().chain(after_choices);
    ends.flat_map(|end| end.split(['*', '?', '/'])).filter(|piece| !["", "."].contains(piece))
}

#[derive(Clone, Debug)]
struct Pattern {
    text: String,
    /// `None` for a plain name.
    glob: Option<Glob>,
    compiled: OnceLock<GlobMatcher>,
}

impl Pattern {
    fn new(given: &str) -> Result<Self> {
        let text = given.trim().trim_start_matches("./").trim_end_matches('/');
        ensure!(
            text.len() <= MAX_GLOB_BYTES && text.matches('{').count() <= MAX_BRACES,
            "{given:?} is too long, or has over {MAX_BRACES} pairs of braces; split it"
        );
        let glob = GlobBuilder::new(text).literal_separator(true).build()?;
        let has_wildcards = text.contains(['*', '?', '[', '{']);
        Ok(Self {
            text: text.to_owned(),
            glob: has_wildcards.then_some(glob),
            compiled: OnceLock::new(),
        })
    }

    fn matches(&self, path: &Path) -> bool {
        if self.text == "." || path.starts_with(&self.text) {
            return true;
        }
        let Some(glob) = &self.glob else { return false };
        let matcher = self.compiled.get_or_init(|| glob.compile_matcher());
        path.ancestors().any(|name| !name.as_os_str().is_empty() && matcher.is_match(name))
    }
}

/// `path` with the user's home folder in place of a leading `~`.
pub fn expand_home(path: &Path) -> PathBuf {
    let expanded = path.strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    expanded.unwrap_or_else(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_pattern_matches_what_its_glob_does_and_all_beneath(
            pattern in r"(\*\*/)?(a|b|\*|\?|\[ab\]|\{a,b/a\}){1,2}(/\*\*)?(/(a|b|\*b))?",
            paths in proptest::collection::vec("[ab]{1,2}(/[ab]{1,2}){0,3}", 20),
        ) {
            let globs = Globs::new(Path::new(""), std::slice::from_ref(&pattern)).unwrap();
            let expected = [pattern.clone(), format!("{pattern}/**")]
                .map(|glob| GlobBuilder::new(&glob).literal_separator(true).build().unwrap().compile_matcher());
            for path in paths {
                prop_assert_eq!(globs.matches(&path), expected.iter().any(|glob| glob.is_match(&path)), "{}", path);
            }
        }
    }

    #[test]
    fn a_pattern_that_matches_nothing_is_named() {
        let globs =
            Globs::new(Path::new(""), &[".", "*", "src/*.rs", "b"].map(String::from)).unwrap();
        assert_eq!(globs.unmatched(["src/a.c", "b"]), Some("src/*.rs"));
        assert_eq!(globs.unmatched(["src/a.rs", "b/c"]), None);
        assert!(!Globs::new(Path::new(""), &[]).unwrap().matches("a"));
    }

    #[test]
    fn the_largest_globs_compile() {
        let nested = format!("{}{}", "{*,*".repeat(MAX_BRACES), "}".repeat(MAX_BRACES));
        for pattern in [nested, "*?".repeat(MAX_GLOB_BYTES / 2)] {
            Pattern::new(&pattern).unwrap().glob.unwrap().compile_matcher();
            assert!(Pattern::new(&format!("{{{pattern}}}")).is_err());
        }
    }

    #[test]
    fn a_pattern_is_a_glob_a_name_or_a_folder() {
        let globs =
            Globs::new(Path::new("crate"), &["./src/*.rs", "data/", "[id].py"].map(String::from))
                .unwrap();
        for path in ["crate/src/lib.rs", "crate/data/a/b.txt", "crate/[id].py"] {
            assert!(globs.matches(path), "{path}");
        }
        for path in ["src/lib.rs", "crate/src/deep/lib.rs", "crate/database"] {
            assert!(!globs.matches(path), "{path}");
        }
    }
}
