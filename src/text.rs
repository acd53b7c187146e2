//! Keeps text from a project, a model or a user from acting as anything but text.

use std::sync::LazyLock;

use regex::Regex;

static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid"));

/// Makes `text` safe for a terminal or an Actions log. Newlines and tabs are kept.
///
/// Colours are dropped, other control and invisible characters are spelled out, and workflow
/// commands get a backslash.
pub fn plain(text: &str) -> String {
    // The runner reads `::` at the start of a line, and the older `##[` anywhere in one.
    let defuse = |line: &str| {
        let line = line.replace("##[", r"##\[");
        if line.trim_start().starts_with("::") { line.replacen("::", r"\::", 1) } else { line }
    };
    visible(text).split_inclusive('\n').map(defuse).collect()
}

/// As [`plain`], with each run of white space made one space.
pub fn one_line(text: &str) -> String {
    plain(&visible(text).split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Drops colours, and spells out the characters that a reader could not see.
pub(crate) fn visible(text: &str) -> String {
    spell_out(&COLOUR.replace_all(text, "").replace("\r\n", "\n"))
}

/// Spells out the characters that a reader could not see, and drops nothing.
pub(crate) fn spell_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Whether a reader sees all of `text` on a web page, and gets the same bytes by copying it.
pub(crate) fn survives_copying(text: &str) -> bool {
    !text.contains(is_hidden)
}

/// Whether `character` moves the cursor, reorders text, has no width, or is illegal in XML.
fn is_hidden(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{ad}' | '\u{61c}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => true,
        '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => true,
        '\u{e0000}'..='\u{e007f}' => true,
        other => other.is_control(),
    }
}

/// At most `limit` bytes of `text`, and a mark if that is not all of it.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}… [cut]", &text[..text.floor_char_boundary(limit)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "error[E0308]: in std::mem::swap\n\t| größe 你好\n";
        assert_eq!(plain(text), text);
    }

    #[test]
    fn controls_and_workflow_commands_become_text() {
        assert_eq!(plain("\x1b[31mred\x1b[0m\r\n\x1b[2J\u{202e}"), "red\n\\u{1b}[2J\\u{202e}");
        assert_eq!(plain("a\n  ::error::b\nc ##[group]d"), "a\n  \\::error::b\nc ##\\[group]d");
        assert_eq!(plain("\x1b[0m::error::a\r::error::b"), "\\::error::a\\u{d}::error::b");
        assert_eq!(one_line("\n::error::a\n b"), "\\::error::a b");
    }
}
