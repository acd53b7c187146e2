//! Parses untrusted Rust within limits of size and nesting.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;

const MAX_BYTES: usize = 4 << 20;
const MAX_BRACKET_DEPTH: usize = 128;
/// Operators nest without brackets, as in `!!!!x` or `a + b + c`, and syn recurses on each.
const MAX_CHAIN: usize = 4096;
/// Holds `MAX_CHAIN` levels of an unoptimized syn. Only the pages that are used take memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs `work` on a stack that the limits cannot overflow. The thread's end also frees the copy
/// of each source that proc-macro2 keeps for line numbers.
pub(super) fn on_parser_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let outcome = thread.expect("the parser's thread should start").join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub(super) struct Source {
    pub lines: Vec<String>,
    pub tokens: TokenStream,
    pub file: syn::File,
}

/// Why a file cannot be screened.
pub(super) struct Unreadable {
    pub line: Option<usize>,
    pub problem: String,
}

impl Source {
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let refuse = |line, problem| Unreadable { line, problem };
        if bytes.len() > MAX_BYTES {
            return Err(refuse(None, format!("is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let text = str::from_utf8(bytes).map_err(|_| refuse(None, "is not UTF-8".to_owned()))?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // rustc skips such a line, so a comment opened on it would hide code from us alone.
        if text.starts_with("#!") && !text.starts_with("#![") {
            return Err(refuse(Some(1), "starts with a shebang".to_owned()));
        }
        let invalid = |error: syn::Error| {
            refuse(Some(error.span().start().line.max(1)), format!("does not parse ({error})"))
        };
        let tokens: TokenStream = text.parse().map_err(|error| invalid(syn::Error::from(error)))?;
        check_nesting(tokens.clone(), 0, 0).map_err(|line| {
            let limits = format!("{MAX_BRACKET_DEPTH} brackets or {MAX_CHAIN} chained tokens");
            refuse(Some(line), format!("nests deeper than {limits}"))
        })?;
        let file = syn::parse2(tokens.clone()).map_err(invalid)?;
        Ok(Self { lines: text.lines().map(|line| line.trim().to_owned()).collect(), tokens, file })
    }
}

/// Bounds the depth of the syntax tree by the tokens since the last place at which the parser
/// must have unwound. The error is the line at which a limit is passed.
fn check_nesting(tokens: TokenStream, depth: usize, outer: usize) -> Result<(), usize> {
    let (mut chain, mut floor) = (outer, outer);
    // A comma between `<` and `>`, or among a closure's parameters, unwinds nothing.
    let mut in_list = false;
    let (mut after_braces, mut in_attribute) = (false, false);
    for token in tokens {
        let starts_item = match &token {
            TokenTree::Ident(word) => {
                ["fn", "pub", "impl", "struct", "enum", "mod"].iter().any(|keyword| word == keyword)
            }
            other => is_punct(Some(other), '#'),
        };
        if is_punct(Some(&token), ';') || (after_braces && starts_item) {
            (chain, floor, in_list) = (outer, outer, false);
        }
        match &token {
            TokenTree::Punct(punct) if punct.as_char() == ',' => {
                floor = if std::mem::take(&mut in_list) { chain } else { floor };
                chain = floor;
            }
            TokenTree::Punct(punct) if punct.as_char() == '#' => in_attribute = true,
            TokenTree::Punct(punct) if punct.as_char() == '!' && in_attribute => {}
            TokenTree::Group(_) if in_attribute => in_attribute = false,
            other => {
                in_list |= is_punct(Some(other), '<') || is_punct(Some(other), '|');
                in_attribute = false;
                chain += 1;
            }
        }
        if chain > MAX_CHAIN || depth > MAX_BRACKET_DEPTH {
            return Err(line_of(&token));
        }
        after_braces = group(Some(&token), Delimiter::Brace).is_some();
        if let TokenTree::Group(group) = token {
            check_nesting(group.stream(), depth + 1, chain)?;
        }
    }
    Ok(())
}

pub(super) fn line_of(token: &TokenTree) -> usize {
    token.span().start().line
}

/// The name that rustc sees: `r#env` is `env`.
pub(super) fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

pub(super) fn word(token: Option<&TokenTree>) -> Option<String> {
    match token? {
        TokenTree::Ident(ident) => Some(name_of(ident)),
        _ => None,
    }
}

pub(super) fn is_punct(token: Option<&TokenTree>, character: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == character)
}

pub(super) fn group(token: Option<&TokenTree>, delimiter: Delimiter) -> Option<TokenStream> {
    match token? {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group.stream()),
        _ => None,
    }
}

/// Every identifier in `tokens`, at any depth.
pub(super) fn idents(tokens: TokenStream) -> Vec<Ident> {
    let mut found = Vec::new();
    let mut pending = vec![tokens];
    while let Some(tokens) = pending.pop() {
        for token in tokens {
            match token {
                TokenTree::Ident(ident) => found.push(ident.unraw()),
                TokenTree::Group(group) => pending.push(group.stream()),
                _ => {}
            }
        }
    }
    found
}

/// Whether `tokens[at..]` starts with `::`.
pub(super) fn is_separator(tokens: &[TokenTree], at: usize) -> bool {
    matches!(tokens.get(at), Some(TokenTree::Punct(punct))
        if punct.as_char() == ':' && punct.spacing() == proc_macro2::Spacing::Joint)
        && is_punct(tokens.get(at + 1), ':')
}

/// One path of an expression, a type or a `use` tree. A glob ends in `*`.
pub(super) struct Path {
    pub segments: Vec<String>,
    /// The word after `as`.
    pub rename: Option<String>,
    pub line: usize,
}

/// Reads the path that starts at `tokens[at]`, with every branch if it is a `use` tree, and
/// returns the index after it. It works on tokens so that it can read a macro's, too.
pub(super) fn read_paths(
    tokens: &[TokenTree],
    mut at: usize,
    prefix: &[String],
    paths: &mut Vec<Path>,
) -> usize {
    // Each branch copies its prefix, and no rule looks further into a path than this.
    const MAX_SEGMENTS: usize = 16;
    let Some(line) = tokens.get(at).map(line_of) else { return at };
    let mut segments = prefix.to_vec();
    at += if is_separator(tokens, at) { 2 } else { 0 };
    loop {
        if let Some(branches) = group(tokens.get(at), Delimiter::Brace) {
            let branches: Vec<TokenTree> = branches.into_iter().collect();
            for branch in branches.split(|token| is_punct(Some(token), ',')) {
                read_paths(branch, 0, &segments, paths);
            }
            return at + 1;
        }
        let glob = is_punct(tokens.get(at), '*').then(|| "*".to_owned());
        let Some(segment) = word(tokens.get(at)).or(glob) else { break };
        if (segment != "self" || segments.is_empty()) && segments.len() < MAX_SEGMENTS {
            segments.push(segment);
        }
        at += 1;
        if !is_separator(tokens, at) {
            break;
        }
        at += 2;
    }
    let renamed = word(tokens.get(at)).is_some_and(|word| word == "as");
    if !segments.is_empty() {
        paths.push(Path { segments, rename: word(tokens.get(at + 1)).filter(|_| renamed), line });
    }
    at
}
