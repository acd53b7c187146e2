//! Writes the code that observes a value.
//!
//! A type of the library is observed only as a user could: by its public fields and variants, its
//! methods that take no arguments, its formatting and its items. A derived `Debug` would show private
//! fields, which a faster version is free to change.
//!
//! Each observation is an expression, in which `$0` is the value before. The probe runs it, and
//! also records it, so that a counterexample can repeat it.

use super::calls::{Signature, records};
use super::scope::Scope;
use super::shape::fill;
use super::ty::Ty;

/// An iterator may never end.
const COLLECT: &str = "$0.take(16384).collect::<Vec<_>>()";
const FORMATS: &[(&str, &str)] = &[
    ("fmt::Display", "$0.to_string()"),
    ("fmt::Display", "format!(\"{:>12.3}\", $0)"),
    ("fmt::Display", "format!(\"{:<+#40}\", $0)"),
    ("fmt::Debug", "format!(\"{:?}\", $0)"),
    ("fmt::LowerHex", "format!(\"{:x}\", $0)"),
    ("fmt::UpperHex", "format!(\"{:X}\", $0)"),
    ("fmt::Binary", "format!(\"{:b}\", $0)"),
];
/// Standard types whose `Debug` shows their contents in order, and nothing else.
const PLAIN: &str = "String Vec VecDeque LinkedList BTreeSet BTreeMap Option Result Box Rc Arc Cow \
    Range RangeInclusive Bound Wrapping Ordering Duration SystemTime Ipv4Addr Ipv6Addr IpAddr \
    SocketAddr Path PathBuf OsStr OsString CStr CString Cursor Infallible ParseIntError \
    ParseFloatError TryFromIntError TryFromSliceError Utf8Error FromUtf8Error ErrorKind \
    Tied ShortReader ShortWriter";
/// Stands where we do not know a value's type. The probe looks at it only if it turns out plain.
const GUESS: &str = "(&Maybe(value)).debug_if(run, is_plain);";

/// The probe's own version of [`is_plain`], which goes by the name of a type.
pub fn plainness_test() -> String {
    format!("fn is_plain(name: &str) -> bool {{ has_only_types(name, {PLAIN:?}) }}\n")
}

/// Whether that is the last part of the path of such a type.
pub fn is_plain_name(name: &str) -> bool {
    PLAIN.split(' ').any(|it| it == name) || name.starts_with("NonZero")
}

pub fn is_plain(ty: &Ty) -> bool {
    !ty.has(&|part| match part.as_standard() {
        Some((name, _)) => !is_plain_name(name),
        None => matches!(part, Ty::Own { .. }) || part.spelled("") == "_",
    })
}

pub struct Views<'a> {
    pub scope: Scope<'a>,
    pub signatures: &'a [Signature],
    /// The library's types that have been met. The function `see{N}` observes the one at N.
    pub types: Vec<Ty>,
}

impl Views<'_> {
    /// Statements that observe `value`, a variable of type `ty`, and may use it up.
    pub fn of_owned(&mut self, ty: &Ty) -> String {
        let holds_iterator = |ty: &Ty| self.scope.iterated(ty).is_some();
        match (self.scope.iterated(ty), ty.as_standard()) {
            (Some(item), _) => self.step(COLLECT, "value", &item.in_vec()),
            (_, Some(("Option" | "Result", [inner, ..]))) if holds_iterator(inner) => {
                let (status, test, unwrap) = self.of_failure(ty);
                format!("{status} if {test} {{ {} }}", self.step(unwrap, "value", inner))
            }
            _ => format!("{{ let value = &value; {} }}", self.of_borrowed(ty)),
        }
    }

    /// For an `Option` or a `Result` in `value`: statements that observe whether and how it failed, an
    /// expression for its success, and a template for what is inside.
    pub fn of_failure(&mut self, ty: &Ty) -> (String, &'static str, &'static str) {
        let flag = Ty::primitive("bool");
        let Some(("Result", [_, error])) = ty.as_standard() else {
            return (self.step("$0.is_some()", "value", &flag), "value.is_some()", "$0.unwrap()");
        };
        let error = self.step("$0.as_ref().err().unwrap()", "value", &error.clone().borrowed());
        let status = self.step("$0.is_ok()", "value", &flag);
        (format!("{status} if value.is_err() {{ {error} }}"), "value.is_ok()", "$0.ok().unwrap()")
    }

    /// Statements that observe `template`, of type `ty`. `of` is the expression for its `$0`.
    fn step(&mut self, template: &str, of: &str, ty: &Ty) -> String {
        let (value, rest) = (fill(template, &[of.to_owned()]), self.of_owned(ty));
        format!("{{ let value = {value}; run.enter({template:?}, 0); {rest} run.leave(); }}")
    }

    fn view(&mut self, template: &str, ty: &Ty) -> String {
        self.step(template, "(*value)", ty)
    }

    /// Statements that observe what `value` refers to, which has type `ty`.
    pub fn of_borrowed(&mut self, ty: &Ty) -> String {
        if is_plain(ty) {
            return "run.see(&value);".to_owned();
        }
        match (ty, ty.as_standard()) {
            (Ty::Reference { to, .. }, _) => self.behind_pointer(to),
            (_, Some(("Box" | "Rc" | "Arc" | "Cow" | "Ref" | "RefMut", [to]))) => {
                self.behind_pointer(to)
            }
            (Ty::Tuple(parts), _) => {
                let part = |(at, ty): (usize, &Ty)| {
                    self.view(&format!("(&$0.{at})"), &ty.clone().borrowed())
                };
                parts.iter().enumerate().map(part).collect()
            }
            (_, Some(("Option" | "Result", [inner, ..]))) => {
                let (status, test, unwrap) = self.of_failure(ty);
                let inside = fill(unwrap, &["$0.as_ref()".to_owned()]);
                format!(
                    "{status} if {test} {{ {} }}",
                    self.view(&inside, &inner.clone().borrowed())
                )
            }
            (Ty::Slice(item) | Ty::Array(item, _), _) => self.of_items(Ty::clone(item).borrowed()),
            (_, Some(("Vec" | "VecDeque" | "LinkedList" | "BTreeSet", [item]))) => {
                self.of_items(item.clone().borrowed())
            }
            (_, Some(("HashSet" | "HashMap" | "BinaryHeap", parts)))
                if parts.iter().take(2).all(is_plain) =>
            {
                let sorted = "{ let mut all = Vec::from_iter($0.iter().map(|it| format!(\"{it:?}\"))); all.sort(); all }";
                self.view(sorted, &Ty::string().in_vec())
            }
            (_, Some(("BTreeMap" | "HashMap", [key, value, ..]))) => {
                self.of_items(Ty::Tuple(vec![key.clone().borrowed(), value.clone().borrowed()]))
            }
            (Ty::Displayed, _) | (_, Some(("Error", []))) => {
                self.view("$0.to_string()", &Ty::string())
            }
            (Ty::Foreign, _) => "(&Maybe(value)).debug_if(run, |_| true);".to_owned(),
            (Ty::Own { .. }, _) if ty.has_name() => {
                let known = self.types.iter().position(|known| known == ty);
                self.types.extend(known.is_none().then(|| ty.clone()));
                format!("see{}(run, value);", known.unwrap_or(self.types.len() - 1))
            }
            (_, Some(("PhantomData", _))) => String::new(),
            _ => GUESS.to_owned(),
        }
    }

    fn behind_pointer(&mut self, to: &Ty) -> String {
        format!("{{ let value = &**value; {} }}", self.of_borrowed(to))
    }

    fn of_items(&mut self, item: Ty) -> String {
        let (length, each) = (self.view("$0.len()", &Ty::primitive("usize")), self.of_owned(&item));
        format!(
            "{length} for (index, value) in value.iter().enumerate() {{ \
             run.enter(\"$0.iter().nth(#).unwrap()\", index); {each} run.leave(); }}"
        )
    }

    /// The statements of the function that observes one of the library's types. Each can be left out.
    pub fn of_own(&mut self, ty: &Ty) -> Vec<String> {
        let mut statements = Vec::new();
        for record in records(&self.scope, ty) {
            let (path, mut seen) = (&record.path, String::new());
            for field in &record.public_fields {
                let template = if record.is_variant {
                    format!(
                        "(match &$0 {{ {path} {{ {}: it, .. }} => it, _ => panic!() }})",
                        field.name
                    )
                } else {
                    format!("(&$0.{})", field.name)
                };
                // The rest of the value still shows what made it.
                seen += &self.view(&template, &field.ty.clone().borrowed()).replace(GUESS, "");
            }
            if record.is_variant {
                let test = format!("matches!(&$0, {path} {{ .. }})");
                let is_it = self.view(&test, &Ty::primitive("bool"));
                seen = format!("if {} {{ {is_it} {seen} }}", fill(&test, &["*value".to_owned()]));
            }
            statements.push(seen);
        }
        let asked = self.questions(ty).into_iter().map(|(template, result)| {
            format!("run.ask(&mut |run| {{ {} }});", self.view(&template, &result))
        });
        statements.extend(asked.filter(|statement| !statement.contains(GUESS)));
        statements
    }

    /// What can be asked of a value of `ty` without changing it, and the type of each answer.
    fn questions(&self, ty: &Ty) -> Vec<(String, Ty)> {
        let is_written =
            |item: &serde_json::Value| !item["attrs"].to_string().contains("automatically_derived");
        let formats =
            FORMATS.iter().filter(|(it, _)| self.scope.impl_for(ty, it).is_some_and(is_written));
        let methods = self.signatures.iter().filter(|it| {
            it.parameters == [ty.clone().borrowed()]
                && !it.template.contains("std::clone::Clone>")
                && it.result != Ty::unit()
        });
        let method = |it: &Signature| {
            let receiver = if it.template.starts_with("$0.") { "$0" } else { "&$0" };
            (fill(&it.template, &[receiver.to_owned()]), it.result.clone())
        };
        let formats = formats.map(|(_, template)| (template.to_string(), Ty::string()));
        methods.map(method).chain(formats).collect()
    }
}
