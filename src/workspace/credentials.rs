//! Knows credential files by their names, and finds their values in other text.
//!
//! A tracked one is in the copy, since tests need their certificates and settings. A test that
//! fails may then print a value from it, and a generated source may hold one.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use regex::Regex;

/// How much of a credential file is searched for values.
pub const MAX_CREDENTIAL_BYTES: u64 = 1 << 20;

/// Whether `path` is named like a file of keys or passwords, which must never reach a model.
pub fn is_credential(path: &str) -> bool {
    const FOLDERS: &[&str] = &[".ssh", ".aws", ".gnupg", ".kube", ".docker", ".azure"];
    const NAMES: &[&str] =
        &[".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"];
    const KEYS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
    const STORES: &[&str] = &[
        "env", "pem", "key", "p12", "pfx", "jks", "keystore", "kdbx", "secret", "secrets", "token",
        "tfvars", "tfstate",
    ];
    const DATA: &[&str] = &["", "toml", "json", "yaml", "yml", "ini", "txt", "xml"];
    const STEMS: &[&str] = &["token", "apikey", "api_key", "api-key", "service-account"];
    const WORDS: &[&str] = &["credentials", "secret", "secrets", "password"];
    let path = path.to_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_called_secret = STEMS.contains(&stem)
        || stem.split(['.', '-', '_']).any(|word| WORDS.contains(&word))
        || folders.split('/').any(|folder| folder == "secrets" || folder == ".secrets");
    path.split('/').any(|part| FOLDERS.contains(&part))
        || NAMES.contains(&name)
        || KEYS.contains(&name)
        || name.starts_with(".env.")
        || STORES.contains(&extension)
        || (is_called_secret && DATA.contains(&extension) && name != "cargo.toml")
}

/// The values of some credential files.
#[derive(Clone, Default)]
pub struct Credentials {
    values: Arc<BTreeSet<Value>>,
    /// Its patterns are `values`, in their order.
    finder: Option<AhoCorasick>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Value {
    text: String,
    /// It is unlike any word, so a source that holds it holds the credential.
    is_key: bool,
}

impl Credentials {
    /// These, and the values in the contents of more `files`.
    pub fn with(&self, files: &[Vec<u8>]) -> Result<Self> {
        if files.is_empty() {
            return Ok(self.clone());
        }
        let found = files.iter().flat_map(|file| values(&String::from_utf8_lossy(file)));
        let values: BTreeSet<Value> = found.chain(self.values.iter().cloned()).collect();
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::Standard);
        let finder = builder.build(values.iter().map(|value| &value.text))?;
        Ok(Self { values: Arc::new(values), finder: Some(finder) })
    }

    /// `text` with every value blanked, even where two overlap.
    pub fn redact(&self, text: &str) -> String {
        let found = self.finder.iter().flat_map(|finder| finder.find_overlapping_iter(text));
        let mut spans = Vec::from_iter(found.map(|it| (it.start(), it.end())));
        spans.sort_unstable();
        let (mut redacted, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start >= done {
                redacted += &text[done..start];
                redacted += "[redacted]";
            }
            done = done.max(end);
        }
        redacted + &text[done..]
    }

    pub fn has_key_in(&self, text: &str) -> bool {
        let found = self.finder.iter().flat_map(|finder| finder.find_overlapping_iter(text));
        let patterns: BTreeSet<usize> = found.map(|it| it.pattern().as_usize()).collect();
        let mut values = self.values.iter().enumerate();
        !patterns.is_empty() && values.any(|(index, it)| it.is_key && patterns.contains(&index))
    }
}

/// The formats are many, so this goes by shape: `NAME = value` and its kin, and bare words.
fn values(file: &str) -> Vec<Value> {
    fn pattern(text: &str) -> Regex {
        Regex::new(text).expect("the pattern is valid")
    }
    static PUBLIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?s)-----BEGIN (CERTIFICATE|PUBLIC KEY)-----.*?-----END|-----[A-Z ]+-----|(?m:^\s*#[^=\n]*$)",
        )
    });
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"([\w.-]+)["']?[ \t]*(?:[=:>]|[ \t])[ \t]*(?:"([^"\n]*)"|'([^'\n]*)')|([\w.-]+)[ \t]*(?:=|:[ \t]|>)[ \t]*([^\s<][^\n<]*)|(password)[ \t]+(\S+)"#,
        )
    });
    static SECRET_NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern("(?i)key|token|secret|pass|pwd|auth|credential"));
    static IN_ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s:]*:([^@\s]+)@"));
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)[\w+/-]{20,}|^[^\s=\[{<]+\r?$"));

    let file = PUBLIC.replace_all(file, "");
    let settings = SETTING.captures_iter(&file).filter_map(|found| {
        let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
        let (name, value) = (parts.next()?, parts.next()?);
        Value::new(value.split(" #").next()?, SECRET_NAME.is_match(name))
    });
    let passwords = IN_ADDRESS.captures_iter(&file).filter_map(|it| Value::new(&it[1], true));
    let words = WORD.find_iter(&file).map(|word| word.as_str().trim());
    let words = words.filter(|word| !word.ends_with(':') && word.contains(char::is_numeric));
    let mut values = Vec::from_iter(settings.chain(passwords));
    values.extend(words.filter_map(|word| Value::new(word, false)));
    // A file of one word holds nothing but the secret.
    if file.split_whitespace().count() == 1 && !file.contains('=') {
        values.extend(Value::new(&file, true));
    }
    values
}

impl Value {
    /// `None` for a text so short that it would be found everywhere, such as `true` or `8080`.
    fn new(text: &str, is_called_secret: bool) -> Option<Self> {
        let text = text.trim();
        let has_digit = text.contains(char::is_numeric);
        let is_mixed = has_digit && text.contains(char::is_alphabetic);
        let is_key = if is_called_secret {
            text.len() >= 12 || (text.len() >= 6 && is_mixed)
        } else {
            text.len() >= 20 && is_mixed && !text.contains([' ', '.', ':'])
        };
        let shortest = if is_called_secret { 4 } else { 6 };
        let is_value = text.len() >= shortest && !["true", "false", "null"].contains(&text);
        is_value.then(|| Self { text: text.to_owned(), is_key })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(file: &str) -> Credentials {
        Credentials::default().with(&[file.into()]).unwrap()
    }

    #[test]
    fn a_value_is_blanked_in_each_usual_format() {
        for file in [
            "export DB_PASSWORD=hunter2 # the old one\r\n",
            "A='x'\nTOKEN=\"hunter2\"\n",
            r#"{"user": "me", "nested": {"password":"hunter2"}}"#,
            "db:\n  password: hunter2\n",
            "[registry]\ntoken = \"hunter2\"\n",
            "URL=postgres://me:hunter2@localhost/db",
            "machine example.com login me password hunter2",
            "<settings><password>hunter2</password></settings>",
            "hunter2\n",
        ] {
            assert_eq!(of(file).redact("got `hunter2`"), "got `[redacted]`", "{file}");
            assert!(of(file).has_key_in("const P: &str = \"hunter2\";"), "{file}");
        }
    }

    #[test]
    fn a_private_key_is_blanked_and_a_certificate_is_not() {
        let line = |letter: &str| letter.repeat(63) + "1";
        let block = |kind, body| format!("-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n");
        let found = of(&(block("CERTIFICATE", line("c")) + &block("PRIVATE KEY", line("k"))));
        assert_eq!(found.redact(&(line("c") + &line("k"))), line("c") + "[redacted]");
    }

    #[test]
    fn a_plain_setting_hides_no_source() {
        let found = of("MODE=production\nDB_PASSWORD=postgres\nDEBUG=true\nPORT=8080\n");
        assert!(!found.has_key_in("use postgres::Client; // in production"));
        assert_eq!(found.redact("production, true, 8080"), "[redacted], true, 8080");
    }

    #[test]
    fn values_that_overlap_leave_no_rest() {
        assert_eq!(of("A=abcdefgh\nB=efghijkl\n").redact("<abcdefghijkl>"), "<[redacted]>");
    }
}
