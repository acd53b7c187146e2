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

/// Cuts the middle out of a message with many lines, and out of each long line. An error may quote
/// any amount of input, but it names the place first and the cure last.
pub fn abridge(message: &str) -> String {
    const LINES_AT_EACH_END: usize = 6;
    let lines: Vec<&str> = message.split('\n').collect();
    if lines.len() <= 2 * LINES_AT_EACH_END + 1 {
        return abridge_lines(message);
    }
    let head = lines[..LINES_AT_EACH_END].join("\n");
    let tail = lines[lines.len() - LINES_AT_EACH_END..].join("\n");
    let cut = lines.len() - 2 * LINES_AT_EACH_END;
    abridge_lines(&format!("{head}\n[{cut} lines cut]\n{tail}"))
}

/// As [`abridge`], but every line stays, as a compiler's output needs.
pub fn abridge_lines(message: &str) -> String {
    const BYTES_AT_EACH_END: usize = 250;
    // The mark has room of its own, so that a line is never cut twice.
    const LONGEST: usize = 2 * BYTES_AT_EACH_END + 50;
    let abridged = message.split('\n').map(|line| {
        if line.len() <= LONGEST {
            return line.to_owned();
        }
        let head = line.floor_char_boundary(BYTES_AT_EACH_END);
        let tail = line.ceil_char_boundary(line.len() - BYTES_AT_EACH_END);
        format!("{}[{} bytes cut]{}", &line[..head], tail - head, &line[tail..])
    });
    abridged.collect::<Vec<_>>().join("\n")
}

/// The first few of `names`, and how many more there are.
pub fn first_names(names: &[String]) -> String {
    const SHOWN: usize = 5;
    match names.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abridged_message_keeps_its_place_and_its_cure() {
        for input in ["é".repeat(9999), "é\n".repeat(9999)] {
            let short = abridge(&format!("place: {input}; cure"));
            assert!(short.starts_with("place: é") && short.ends_with("; cure"));
            assert!(short.len() < 600 && short.lines().count() <= 13);
            assert_eq!(abridge(&short), short);
        }
    }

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
