//! Untrusted text in GitHub's Markdown.
//!
//! Backslashes are not enough: GitHub finds mentions, issue links and emoji after it has rendered
//! the Markdown. It leaves code alone, so whatever is not a plain word goes into code.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::{one_line, shorten};

const LONGEST_INLINE: usize = 600;

/// A word, or a phrase that its writer has already put in backticks.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:`[^`]+`|\S)+").expect("the pattern is valid"));

/// A token that GitHub shows as it is. A hyphen before digits could be an issue: `GH-1`.
static INERT: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[\pL\pN]+(?:['-]\pL+)*";
    let number = r"[+-]?[0-9]+(?:\.[0-9]+)?(?:%|\pL)?|\$[0-9]+\.[0-9]+";
    Regex::new(&format!(r#"^[("]?(?:{word}|{number}|`[^`]+`|[→–…])[)".,;:]*$"#))
        .expect("the pattern is valid")
});

/// `text` as one code span.
pub fn code(text: &str) -> String {
    span(&shorten(&one_line(text), LONGEST_INLINE))
}

/// `text` as one line of a paragraph. It must not start the line, where `1.` would open a list.
pub fn prose(text: &str) -> String {
    let text = shorten(&one_line(text), LONGEST_INLINE);
    let guarded = TOKEN.replace_all(&text, |token: &Captures| {
        if INERT.is_match(&token[0]) { token[0].to_owned() } else { span(&token[0]) }
    });
    guarded.into_owned()
}

/// One row of a table, from cells that are already Markdown.
pub fn row(cells: &[String]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', r"\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// `text`, byte for byte, in a fenced block that nothing in it can close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{fence}{language}\n{text}{end}{fence}\n")
}

fn span(text: &str) -> String {
    match longest_backtick_run(text) {
        _ if text.is_empty() => String::new(),
        0 => format!("`{text}`"),
        run => format!("{0} {text} {0}", "`".repeat(run + 1)),
    }
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_sentences_stay_readable() {
        let text = "1 of 4 benchmarks got worse (up to +12.5%); run `cargo test`, it's well-known.";
        assert_eq!(prose(text), text);
    }

    #[test]
    fn markup_and_mentions_go_into_code() {
        assert_eq!(prose("ask @team about #1 <b>"), "ask `@team` about `#1` `<b>`");
        assert_eq!(prose("www.example.com GH-1 :tada:"), "`www.example.com` `GH-1` `:tada:`");
        assert_eq!(prose("a`b @c"), "`` a`b `` `@c`");
        assert_eq!(row(&[code("a|b\nc")]), "| `a\\|b c` |\n");
    }

    #[test]
    fn a_fence_is_longer_than_any_inside_it() {
        assert_eq!(fenced("diff", " ````\n"), "`````diff\n ````\n`````\n");
    }
}
