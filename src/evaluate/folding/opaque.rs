//! Rewrites a benchmark's source, so that the constants in its timed code pass through `black_box`.

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::Expr;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use crate::guard::inspect_rust;
use crate::harness::timed::{self, Insertions, MACRO_ARGUMENT, expressions};

const CONSTANT_MACROS: &[&str] = &["concat", "env", "include_bytes", "include_str", "stringify"];

/// `None` if `source` passes no constant, or does not parse.
pub fn rewrite(source: &str) -> Option<String> {
    timed::rewrite(source, |source| inspect_rust(source.as_bytes(), insertions).ok())
}

fn insertions(file: &syn::File) -> Insertions {
    let mut survey = Survey::default();
    survey.visit_file(file);
    let mut timed = Timed { constants: &survey.constants, insertions: BTreeSet::new() };
    for body in survey.timed_bodies {
        timed.visit_block(body);
    }
    for closure in timed::closures(file.to_token_stream()) {
        timed.visit_expr_closure(&closure);
    }
    timed.insertions
}

#[derive(Default)]
struct Survey<'a> {
    /// The variables of the file that hold a constant.
    constants: BTreeSet<String>,
    /// Of the functions that divan times whole.
    timed_bodies: Vec<&'a syn::Block>,
}

impl<'a> Visit<'a> for Survey<'a> {
    fn visit_local(&mut self, local: &'a syn::Local) {
        let pattern = if let syn::Pat::Type(typed) = &local.pat { &typed.pat } else { &local.pat };
        if let (syn::Pat::Ident(name), Some(value)) = (pattern, &local.init)
            && name.mutability.is_none()
            && is_constant(&value.expr, &self.constants)
        {
            self.constants.insert(name.ident.to_string());
        }
        visit::visit_local(self, local);
    }

    fn visit_item_fn(&mut self, function: &'a syn::ItemFn) {
        let is_benchmark = function.attrs.iter().any(|it| last_name(it.path()) == "bench");
        if is_benchmark && !function.sig.inputs.to_token_stream().to_string().contains("Bencher") {
            self.timed_bodies.push(&function.block);
        }
        visit::visit_item_fn(self, function);
    }
}

fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

fn is_constant(expression: &Expr, variables: &BTreeSet<String>) -> bool {
    let holds = |inner: &Expr| is_constant(inner, variables);
    match expression {
        Expr::Lit(_) | Expr::Const(_) => true,
        Expr::Path(it) => {
            let name = last_name(&it.path);
            variables.contains(&name) || !name.contains(char::is_lowercase)
        }
        Expr::Macro(it) => CONSTANT_MACROS.contains(&&*last_name(&it.mac.path)),
        Expr::Array(it) => it.elems.iter().all(holds),
        Expr::Binary(it) => holds(&it.left) && holds(&it.right),
        Expr::Cast(it) => holds(&it.expr),
        Expr::Field(it) => holds(&it.base),
        Expr::Index(it) => holds(&it.expr) && holds(&it.index),
        Expr::Paren(it) => holds(&it.expr),
        Expr::Range(it) => it.start.iter().chain(&it.end).all(|end| holds(end)),
        Expr::Reference(it) => holds(&it.expr),
        Expr::Repeat(it) => holds(&it.expr),
        Expr::Struct(it) => it.fields.iter().all(|field| holds(&field.expr)),
        Expr::Tuple(it) => !it.elems.is_empty() && it.elems.iter().all(holds),
        Expr::Unary(it) => holds(&it.expr),
        _ => false,
    }
}

/// Walks timed code.
struct Timed<'a> {
    constants: &'a BTreeSet<String>,
    insertions: Insertions,
}

impl Timed<'_> {
    fn surround(&mut self, expression: &Expr, before: &'static str, after: &'static str) {
        let bytes = expression.span().byte_range();
        self.insertions.extend([(bytes.start, before), (bytes.end, after)]);
    }

    fn pass(&mut self, argument: &Expr) {
        if is_constant(argument, self.constants) {
            self.surround(argument, "::std::hint::black_box(", ")");
        } else {
            self.visit_expr(argument);
        }
    }
}

impl Visit<'_> for Timed<'_> {
    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        let is_opaque = matches!(&*call.func, Expr::Path(it) if last_name(&it.path) == "black_box");
        self.visit_expr(&call.func);
        for argument in &call.args {
            if is_opaque { self.visit_expr(argument) } else { self.pass(argument) }
        }
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        let may_be_mutable =
            matches!(&*call.receiver, Expr::Path(it) if it.path.is_ident(MACRO_ARGUMENT));
        match &*call.receiver {
            literal @ Expr::Lit(_) => self.pass(literal),
            // By reference, since the method may only borrow it.
            place if is_constant(place, self.constants) && !may_be_mutable => {
                self.surround(place, "(*::std::hint::black_box(&", "))")
            }
            other => self.visit_expr(other),
        }
        if call.method != "expect" {
            call.args.iter().for_each(|argument| self.pass(argument));
        }
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        for argument in expressions(invocation.tokens.clone()) {
            self.visit_expr(&argument);
        }
    }

    // `black_box` has no place in what must be known while compiling.
    fn visit_item(&mut self, _: &syn::Item) {}
    fn visit_expr_const(&mut self, _: &syn::ExprConst) {}
    fn visit_type(&mut self, _: &syn::Type) {}
    fn visit_generic_argument(&mut self, _: &syn::GenericArgument) {}

    fn visit_expr_repeat(&mut self, repeat: &syn::ExprRepeat) {
        self.visit_expr(&repeat.expr);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `marked` has `«` and `»` around what is to be opaque.
    fn rewrites(marked: &str) {
        let expected = marked.replace('«', "::std::hint::black_box(").replace('»', ")");
        let source = marked.replace(['«', '»'], "");
        assert_eq!(rewrite(&source), (source != expected).then_some(expected));
    }

    #[test]
    fn constants_in_timed_code_become_opaque() {
        for body in [
            r#"b.iter(|| parse(«"é"», «-1», «&[1, 2]», «LIMIT», «u8::MAX», other).expect("ok"))"#,
            r#"b.iter(|| black_box(«"7"».parse::<Id>()))"#,
            r#"let text: &str = "x"; let own = read("y"); b.iter(|| parse(«text», own))"#,
            r#"c.bench_function("id", |b| b.iter_batched(|| make(3), |it| it.add(«4»), Small))"#,
            r#"b.iter(|| assert_eq!(parse(«include_str!("a")»), 3))"#,
            "b.iter(|| sum(black_box(1000), [each; size(4)]))",
            "for each in list.iter() { run(1) }",
        ] {
            rewrites(&format!("fn bench(b: &mut Bencher) {{ {body} }}"));
        }
        rewrites("#[divan::bench] fn whole() -> u8 { parse(«1») }");
        rewrites("#[divan::bench] fn part(b: Bencher) { let a = make(1); b.bench(|| f(a, «2»)) }");
        rewrites(
            "macro_rules! m { ($f:ident, $v:expr) => { fn $f(b: B) { b.iter(|| $f(«$v»)) } } }",
        );
    }

    #[test]
    fn a_constant_receiver_is_borrowed() {
        let rewritten = rewrite("fn f() { b.iter(|| TABLE.find(key)) }").unwrap();
        assert_eq!(rewritten, "fn f() { b.iter(|| (*::std::hint::black_box(&TABLE)).find(key)) }");
    }
}
