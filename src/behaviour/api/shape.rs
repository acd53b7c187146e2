//! How a value of a type is built from parts that can be generated.

use super::support::{ITERATOR, READER, TIED, WRITER};
use super::ty::{Captures, Ty, tuple};

/// `$2` seconds from the start of the year 1971 + `$0`, or with `$1` from the end of its 28 February.
const TURN_OF_CALENDAR: &str = "{ let past = 1970 + i64::from($0); \
    let days = past * 365 + past / 4 - past / 100 + past / 400 - 719_162 + 59 * i64::from($1); \
    let seconds = days * 86_400 + i64::from($2) % 200_000; \
    std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds as u64) }";

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Integer(Integer),
    Float(String),
    Char,
    /// A `&str`.
    Text,
    /// A `&[u8]`.
    Bytes,
    /// A `Vec`, perhaps of a fixed length.
    List {
        element: Box<Shape>,
        ty: Ty,
        length: Option<usize>,
    },
    /// A value of one of the library's types, made by one call and used by others.
    Object(Ty),
    /// A reference to a variable of type `ty`. If it is mutable, the variable is observed at the end.
    Borrowed {
        inner: Box<Shape>,
        ty: Ty,
        is_mut: bool,
        is_slice: bool,
    },
    Choice(Vec<Form>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    /// An expression, in which `$0` stands for the first part.
    pub template: String,
    pub parts: Vec<Shape>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Integer {
    pub name: String,
    pub bits: u32,
    pub is_signed: bool,
}

impl Integer {
    fn named(name: &str) -> Option<Self> {
        let width = name.strip_prefix(['i', 'u'])?;
        let bits = if width == "size" { usize::BITS } else { width.parse().ok()? };
        Some(Self { name: name.to_owned(), bits, is_signed: name.starts_with('i') })
    }

    /// `value` as a cast to this type leaves it. A large `u128` stays negative.
    pub fn wrap(&self, value: i128) -> i128 {
        let spare = 128 - self.bits;
        let high = value << spare;
        if self.is_signed { high >> spare } else { (high.cast_unsigned() >> spare).cast_signed() }
    }
}

/// `template` with each `$N` replaced. What is put in is not searched.
pub fn fill(template: &str, values: &[String]) -> String {
    let mut pieces = template.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|it: char| it.is_ascii_digit());
        let at: usize = piece[..piece.len() - rest.len()].parse().expect("a number follows `$`");
        filled += &values[at];
        filled += rest;
    }
    filled
}

fn form(template: impl Into<String>, parts: &[Ty]) -> Option<Form> {
    let parts = parts.iter().map(Shape::of).collect::<Option<_>>()?;
    Some(Form { template: template.into(), parts })
}

fn made(template: impl Into<String>, parts: &[Ty]) -> Option<Shape> {
    Some(Shape::Choice(vec![form(template, parts)?]))
}

fn either(forms: impl IntoIterator<Item = Option<Form>>) -> Option<Shape> {
    let forms = Vec::from_iter(forms.into_iter().flatten());
    (!forms.is_empty()).then_some(Shape::Choice(forms))
}

fn list(element: &Ty, length: Option<usize>) -> Option<Shape> {
    Some(Shape::List { element: Shape::of(element)?.into(), ty: element.clone(), length })
}

impl Shape {
    /// `None` if no value of `ty` can be built. Paths and the like are left out on purpose.
    pub fn of(ty: &Ty) -> Option<Self> {
        match ty {
            Ty::Primitive(name) => match name.as_str() {
                "bool" => either([form("false", &[]), form("true", &[])]),
                "char" => Some(Self::Char),
                "f32" | "f64" => Some(Self::Float(name.clone())),
                _ => Integer::named(name).map(Self::Integer),
            },
            Ty::Reference { is_mut, to } => Self::of_reference(to, *is_mut),
            Ty::Array(element, length) if *length <= 4096 => Some(Self::Choice(vec![Form {
                template: format!("<{}>::try_from($0).ok().unwrap()", ty.spelled("")),
                parts: vec![list(element, Some(*length))?],
            }])),
            Ty::Tuple(parts) => {
                made(tuple(&Vec::from_iter((0..parts.len()).map(|at| format!("${at}")))), parts)
            }
            Ty::Standard { .. } => Self::of_standard(ty),
            Ty::Own { .. } if ty.has_name() => Some(Self::Object(ty.clone())),
            Ty::Closure { inputs, output, captures } => closure(inputs, output, *captures),
            _ => None,
        }
    }

    fn of_reference(to: &Ty, is_mut: bool) -> Option<Self> {
        let (ty, is_slice) = match to {
            _ if to.is_primitive("str") && !is_mut => return Some(Self::Text),
            _ if *to == Ty::bytes() && !is_mut => return Some(Self::Bytes),
            _ if to.is_primitive("str") => (Ty::string(), true),
            Ty::Slice(element) => (Ty::clone(element).in_vec(), true),
            _ => (to.clone(), false),
        };
        Some(Self::Borrowed { inner: Self::of(&ty)?.into(), ty, is_mut, is_slice })
    }

    fn of_standard(ty: &Ty) -> Option<Self> {
        let (name, arguments) = ty.as_standard()?;
        let path = ty.spelled("");
        let text = || Ty::primitive("str").borrowed();
        let (flag, chunk) = (|| Ty::primitive("bool"), || Ty::primitive("u8").in_option());
        let owned = |borrowed: &Ty| match borrowed {
            Ty::Slice(element) => Ty::clone(element).in_vec(),
            _ if borrowed.is_primitive("str") => Ty::string(),
            _ => borrowed.clone(),
        };
        let collected = |item: Ty| made(format!("{path}::from_iter($0)"), &[item.in_vec()]);
        match (name, arguments) {
            ("String", []) => made("String::from($0)", &[text()]),
            ("Vec", [byte]) if byte.is_primitive("u8") => {
                made("<[u8]>::to_vec($0)", &[Ty::bytes().borrowed()])
            }
            ("Vec", [element]) => list(element, None),
            ("IntoIter", [item]) => made("$0.into_iter()", &[item.clone().in_vec()]),
            ("VecDeque" | "LinkedList" | "BinaryHeap" | "BTreeSet" | "HashSet", [item, ..]) => {
                collected(item.clone())
            }
            ("BTreeMap" | "HashMap", [key, value, ..]) => {
                collected(Ty::Tuple(vec![key.clone(), value.clone()]))
            }
            ("Option", [inner]) => either([
                form(format!("None::<{}>", inner.spelled("")), &[]),
                form("Some($0)", arguments),
            ]),
            ("Result", [_, _]) => either([
                form(format!("{path}::Ok($0)"), &arguments[..1]),
                form(format!("{path}::Err($0)"), &arguments[1..]),
            ]),
            ("Box" | "Rc" | "Arc", [inner]) => made(format!("{path}::from($0)"), &[owned(inner)]),
            ("Cow", [inner]) => either([
                form(format!("{path}::Borrowed($0)"), &[inner.clone().borrowed()]),
                form(format!("{path}::Owned($0)"), &[owned(inner)]),
            ]),
            ("Range", [end]) => made("($0..$1)", &[end.clone(), end.clone()]),
            ("RangeInclusive", [end]) => made("($0..=$1)", &[end.clone(), end.clone()]),
            ("RangeFrom", [_]) => made("($0..)", arguments),
            ("RangeTo", [_]) => made("(..$0)", arguments),
            ("RangeFull", []) => made("(..)", &[]),
            ("Wrapping", [_]) => made("std::num::Wrapping($0)", arguments),
            ("Cursor", [_]) => made("std::io::Cursor::new($0)", arguments),
            ("Bound", [_]) => either([
                form(format!("{path}::Unbounded"), &[]),
                form(format!("{path}::Included($0)"), arguments),
                form(format!("{path}::Excluded($0)"), arguments),
            ]),
            (TIED, []) => made(format!("{TIED}($0, $1)"), &[Ty::primitive("i32"), flag()]),
            (ITERATOR, [item]) => made(
                format!("({ITERATOR} {{ items: $0.into_iter(), pause: $1 }})"),
                &[item.clone().in_vec(), chunk()],
            ),
            (READER, []) => made(
                format!("({READER} {{ bytes: $0, chunk: $1, fails: $2, is_interrupted: $3 }})"),
                &[Ty::bytes().borrowed(), chunk(), flag(), flag()],
            ),
            (WRITER, []) => made(
                format!(
                    "({WRITER} {{ bytes: Vec::new(), chunk: $0, room: $1, is_interrupted: $2 }})"
                ),
                &[chunk(), Ty::primitive("u16").in_option(), flag()],
            ),
            ("RandomState", []) => made(format!("{path}::new()"), &[]),
            ("Duration", []) => made(
                format!("{path}::new($0, $1 % 1_000_000_000)"),
                &[Ty::primitive("u64"), Ty::primitive("u32")],
            ),
            ("SystemTime", []) => either([
                form("(std::time::UNIX_EPOCH + $0)", &[Ty::standard("time::Duration", [])]),
                form(TURN_OF_CALENDAR, &[Ty::primitive("u8"), flag(), Ty::primitive("i32")]),
            ]),
            ("Ipv4Addr", []) => made(format!("{path}::from($0)"), &[Ty::primitive("u32")]),
            ("Ipv6Addr", []) => made(format!("{path}::from($0)"), &[Ty::primitive("u128")]),
            ("NonZero", [_]) => made(format!("{path}::new($0).unwrap()"), arguments),
            (_, []) => {
                let number = name.strip_prefix("NonZero")?.to_lowercase();
                made(format!("{path}::new($0).unwrap()"), &[Ty::Primitive(number)])
            }
            _ => None,
        }
    }

    /// Whether one value can be passed twice.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Text | Self::Bytes | Self::Borrowed { is_mut: false, .. })
    }

    /// How many calls deep the simplest value is, given that of each type's objects. `None` if there is none.
    pub fn depth(&self, of_object: &impl Fn(&Ty) -> Option<usize>) -> Option<usize> {
        match self {
            Self::Object(ty) => Some(of_object(ty)? + 1),
            Self::List { length: None, .. } => Some(0),
            Self::List { element: inner, .. } | Self::Borrowed { inner, .. } => {
                inner.depth(of_object)
            }
            Self::Choice(forms) => {
                forms.iter().filter_map(|it| deepest(&it.parts, of_object)).min()
            }
            _ => Some(0),
        }
    }
}

/// The greatest [`Shape::depth`] among `shapes`.
pub fn deepest(shapes: &[Shape], of_object: &impl Fn(&Ty) -> Option<usize>) -> Option<usize> {
    shapes.iter().try_fold(0, |most, shape| Some(shape.depth(of_object)?.max(most)))
}

/// A pure function of its arguments, since a faster version may call it less often or in another
/// order. One that returns nothing is called for its effect, so its calls are recorded. An `FnMut`
/// of only an index may draw from a source, so it also counts its calls.
fn closure(inputs: &[Ty], output: &Ty, captures: Captures) -> Option<Shape> {
    let may_mutate = captures == Captures::Mutable;
    let declared = inputs.iter().enumerate().map(|(at, ty)| format!("x{at}: {}", ty.spelled("")));
    let declared = Vec::from_iter(declared).join(", ");
    let is_readable = |at: &usize| super::views::is_plain(&inputs[*at]);
    let readable =
        Vec::from_iter((0..inputs.len()).filter(is_readable).map(|at| format!("&x{at}")));
    let is_producer = may_mutate && inputs.iter().all(|ty| ty.is_primitive("usize"));
    let state = if is_producer { "{ calls += 1; calls * calls / 3 } + " } else { "" };
    let key = |of: &str| {
        let sum = format!("format!(\"{{:?}}\", {of}).bytes().map(u64::from).sum::<u64>()");
        format!("(({state}{sum}) % (u64::from(given) + 1))")
    };
    let (all, seed) = (tuple(&readable), Ty::primitive("u8"));
    let (body, given) = match (output, &readable[..]) {
        (Ty::Tuple(none), _) if none.is_empty() && may_mutate => (
            format!("given.push(format!(\"{{:?}}\", {all}))"),
            Ty::string().in_vec().borrowed_mut(),
        ),
        (_, [left, right]) if *output == Ty::standard("cmp::Ordering", []) => {
            (format!("{}.cmp(&{})", key(left), key(right)), seed)
        }
        (Ty::Primitive(name), _) if name == "bool" => (format!("{} % 2 == 1", key(&all)), seed),
        (Ty::Primitive(name), _) if Integer::named(name).is_some() => {
            (format!("{} as {name}", key(&all)), seed)
        }
        _ => ("Clone::clone(&given)".to_owned(), output.clone()),
    };
    if captures == Captures::Nothing {
        let template = format!("{{ const given: u8 = 6; |{declared}| {body} }}");
        return made(template, &[]).filter(|_| given.is_primitive("u8"));
    }
    let counter = if is_producer { "let mut calls = 0u64; " } else { "" };
    made(format!("{{ let given = $0; {counter}move |{declared}| {body} }}"), &[given])
}
