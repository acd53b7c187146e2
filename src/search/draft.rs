//! The model's working copy: the baseline with its edits laid over it.

use serde::Deserialize;
use similar::TextDiff;

use super::nearest::nearest_lines;
use super::session::Shared;
use super::{Edits, Shelf, syntax};
use crate::text::shorten;

const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_REPLACEMENTS: usize = 100;

/// Why a tool did nothing, in words for the model.
pub type Objection = String;

/// One exact replacement.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Replacement {
    #[serde(alias = "old_text", alias = "old_string")]
    pub old: String,
    #[serde(alias = "new_text", alias = "new_string")]
    pub new: String,
}

pub(super) struct Draft<'a> {
    shared: &'a Shared<'a>,
    pub edits: Edits,
}

impl<'a> Draft<'a> {
    pub fn new(shared: &'a Shared<'a>, edits: Edits) -> Self {
        Self { shared, edits }
    }

    fn exists(&self, path: &str) -> bool {
        self.edits.contains_key(path) || self.shared.files.contains(path)
    }

    fn baseline(&self, path: &str) -> Result<Option<Vec<u8>>, Objection> {
        self.shared.baseline_file(path).map_err(|error| format!("cannot read {path}: {error}"))
    }

    /// Makes every replacement in order, or none of them.
    pub fn replace(&mut self, path: &str, replacements: &[Replacement]) -> Result<(), Objection> {
        let path = self.require_editable(path)?;
        if !(1..=MAX_REPLACEMENTS).contains(&replacements.len()) {
            return Err(format!("give from 1 to {MAX_REPLACEMENTS} edits"));
        }
        let before = self.text(path)?;
        let mut text = before.clone();
        for (number, replacement) in (1..).zip(replacements) {
            text = replace_once(&text, replacement)
                .map_err(|why| format!("nothing was changed, because edit {number} {why}"))?;
        }
        self.store(path, Some(&before), text)
    }

    /// Replaces or creates a whole file.
    pub fn write(&mut self, path: &str, content: &str) -> Result<(), Objection> {
        let path = self.require_editable(path)?;
        if !self.exists(path) {
            if let Some(other) = self.paths().into_iter().find(|other| collide(path, other)) {
                return Err(format!("{path} cannot exist beside {other}"));
            }
            return self.store(path, None, content.to_owned());
        }
        let before = self.text(path)?;
        if syntax::is_fragment(path, &before, content) {
            return Err(format!(
                "nothing was changed: write_file replaces all {} lines of {path}, and this looks \
                 like only a part of it. Use edit_file to change a part",
                before.lines().count()
            ));
        }
        self.store(path, Some(&before), with_line_endings_of(&before, content))
    }

    pub fn require_editable<'p>(&self, path: &'p str) -> Result<&'p str, Objection> {
        let path = checked(path)?;
        self.shared.search.lab.may_edit(path).map(|()| path)
    }

    fn store(&mut self, path: &str, before: Option<&str>, text: String) -> Result<(), Objection> {
        if text.len() > MAX_FILE_BYTES || text.contains('\0') {
            return Err("a file must be text of at most 2 MiB, with no NUL".to_owned());
        }
        // A file that never parsed, such as one made for `include!`, is left to the compiler.
        if let Some(error) = syntax::parse_error(path, &text)
            && before.is_none_or(|before| syntax::parse_error(path, before).is_none())
        {
            return Err(format!("nothing was changed, because the new {path} {error}"));
        }
        if self.baseline(path)?.is_some_and(|baseline| baseline == text.as_bytes()) {
            self.edits.remove(path);
        } else {
            self.edits.insert(path.to_owned(), text.into_bytes());
        }
        Ok(())
    }

    /// A unified diff from the baseline.
    pub fn diff(&self) -> String {
        let file_diff = |(path, new): (&String, &Vec<u8>)| {
            let old = self.baseline(path).ok().flatten().unwrap_or_default();
            let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(new));
            TextDiff::from_lines(&*old, &*new).unified_diff().header(path, path).to_string()
        };
        self.edits.iter().map(file_diff).collect()
    }
}

impl Shelf for Draft<'_> {
    /// The baseline's files, then the new ones.
    fn paths(&self) -> Vec<&String> {
        let files = &self.shared.files;
        files.iter().chain(self.edits.keys().filter(|path| !files.contains(*path))).collect()
    }

    fn text(&self, path: &str) -> Result<String, Objection> {
        let path = checked(path)?;
        let bytes = match self.edits.get(path) {
            Some(bytes) => bytes.clone(),
            None => self.baseline(path)?.ok_or(format!("there is no {path}; see list_files"))?,
        };
        if bytes.len() > MAX_FILE_BYTES {
            return Err(format!("{path} is over 2 MiB, which is too large to read or edit"));
        }
        String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8 text"))
    }

    fn is_editable(&self, path: &str) -> bool {
        self.shared.search.lab.may_edit(path).is_ok()
    }
}

/// `path` in the one spelling that the lab knows.
fn checked(path: &str) -> Result<&str, Objection> {
    let path = path.trim_start_matches("./");
    let is_plain = |part: &str| !["", ".", ".."].contains(&part) && part.len() <= 255;
    let has_odd_character = path.contains(|c: char| c == '\\' || c.is_control());
    if path.len() > 512 || has_odd_character || !path.split('/').all(is_plain) {
        return Err("give a path as list_files shows it: relative, with no `..`".to_owned());
    }
    Ok(path)
}

/// Whether one path is the other, or a folder of it, on a file system that ignores case.
fn collide(first: &str, second: &str) -> bool {
    first.split('/').zip(second.split('/')).all(|(a, b)| a.to_lowercase() == b.to_lowercase())
}

/// Models write `\n` whatever the file uses.
pub(super) fn with_line_endings_of(file: &str, text: &str) -> String {
    let is_crlf = file.matches("\r\n").count() * 2 > file.matches('\n').count();
    if is_crlf && !text.contains('\r') { text.replace('\n', "\r\n") } else { text.to_owned() }
}

fn replace_once(text: &str, replacement: &Replacement) -> Result<String, Objection> {
    if replacement.old.is_empty() {
        return Err("has an empty `old`".to_owned());
    }
    let converted = with_line_endings_of(text, &replacement.old);
    let old = if text.contains(&converted) { &converted } else { &replacement.old };
    let Some(start) = text.find(old) else {
        let range = nearest_lines(text, old);
        let nearest: Vec<_> = text.lines().skip(range.start).take(range.len()).collect();
        return Err(format!(
            "does not match. The nearest text starts at line {}:\n{}",
            range.start + 1,
            shorten(&nearest.join("\n"), 4096)
        ));
    };
    if let Some(last) = text.rfind(old).filter(|&last| last != start) {
        let line = |at: usize| text[..at].matches('\n').count() + 1;
        return Err(format!(
            "matches more than once, first at line {} and last at line {}. Add lines around it",
            line(start),
            line(last)
        ));
    }
    let new = with_line_endings_of(text, &replacement.new);
    Ok([&text[..start], &new, &text[start + old.len()..]].concat())
}
