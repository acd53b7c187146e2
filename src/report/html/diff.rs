//! A patch's lines, classed for colouring.

use serde::Serialize;

use crate::text::spell_out;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    File,
    Hunk,
    Added,
    Removed,
    Context,
}

#[derive(Serialize)]
pub struct Line {
    kind: Kind,
    text: String,
}

pub fn lines(patch: &str) -> Vec<Line> {
    let mut in_hunk = false;
    let classify = |line: &str| {
        // Inside a hunk, `--- a` is a removed line and not a file's name.
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
        let kind = match line.chars().next() {
            _ if !in_hunk => Kind::File,
            Some('@') => Kind::Hunk,
            Some('+') => Kind::Added,
            Some('-') => Kind::Removed,
            _ => Kind::Context,
        };
        Line { kind, text: spell_out(line) }
    };
    patch.split_terminator('\n').map(classify).collect()
}

#[cfg(test)]
mod tests {
    use super::Kind::*;

    #[test]
    fn a_removed_line_that_looks_like_a_header_is_still_removed() {
        let patch = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n x\n--- y\n+++ z\ndiff --git a/b b/b\n";
        let kinds: Vec<_> = super::lines(patch).iter().map(|line| line.kind).collect();
        assert_eq!(kinds, [File, File, File, Hunk, Context, Removed, Added, File]);
    }
}
