//! Finds the code blocks in doc comments.

use std::ops::RangeInclusive;

use syn::spanned::Spanned;
use syn::visit::Visit;

use super::Use;
use crate::job::Rule;

pub(super) fn uses(file: &syn::File) -> Vec<Use> {
    let of_block = |(lines, key): Block| Use {
        rule: Rule::Tests,
        key,
        line: *lines.start(),
        what: "a doctest".to_owned(),
    };
    blocks(file).into_iter().map(of_block).collect()
}

/// Its lines and its text, the opening fence included.
type Block = (RangeInclusive<usize>, String);

pub(super) fn blocks(file: &syn::File) -> Vec<Block> {
    let mut finder = Doctests::default();
    finder.visit_file(file);
    finder.close();
    finder.blocks
}

#[derive(Default)]
struct Doctests {
    blocks: Vec<Block>,
    /// The block that is being read.
    open: Option<Block>,
    after_blank: bool,
    last_line: usize,
}

impl Doctests {
    fn close(&mut self) {
        let Some((lines, key)) = self.open.take() else { return };
        let language = key.lines().next().unwrap_or("").trim_start_matches(['`', '~']).trim();
        if !matches!(language, "text" | "ignore" | "sh" | "toml" | "json" | "console") {
            self.blocks.push((lines, key));
        }
    }

    fn read(&mut self, line: usize, text: &str) {
        let is_fence = |text: &str| text.starts_with("```") || text.starts_with("~~~");
        let (indented, text) = (text.starts_with("     "), text.trim());
        match &mut self.open {
            Some((lines, block)) if is_fence(block) || indented => {
                *lines = *lines.start()..=line;
                if is_fence(block) && is_fence(text) {
                    self.close();
                } else {
                    block.extend(["\n", text]);
                }
            }
            _ if is_fence(text) || (indented && self.after_blank) => {
                self.close();
                self.open = Some((line..=line, text.to_owned()));
            }
            _ => self.close(),
        }
        self.after_blank = text.is_empty();
    }
}

impl Visit<'_> for Doctests {
    fn visit_meta_name_value(&mut self, attribute: &syn::MetaNameValue) {
        if attribute.path.is_ident("doc")
            && let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) = &attribute.value
        {
            let span = attribute.value.span();
            // A block that is never closed ends with its comment.
            if span.start().line > self.last_line + 1 {
                self.close();
                self.after_blank = true;
            }
            self.last_line = span.end().line;
            for (offset, text) in text.value().split('\n').enumerate() {
                self.read(span.start().line + offset, text);
            }
        }
    }
}
