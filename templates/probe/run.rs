//! One input's run: the values that it reads, and what is observed of their results.

use std::fmt::{self, Debug, Write};
use std::panic::{catch_unwind, AssertUnwindSafe};

use crate::{Output, Reader};

/// Methods are asked of a value, and of their answers, and no further.
const MAX_QUESTION_DEPTH: usize = 2;
const MAX_PATH: usize = 200;
const MAX_OBSERVATIONS: usize = 1 << 17;

pub type Call = fn(&mut Run, Role) -> Option<()>;

/// Why a call is made. The host picks only calls that fit the type behind a pointer.
#[derive(Clone, Copy)]
pub enum Role {
    Alone,
    /// For its result, which goes into this `Option`.
    Make(*mut ()),
    /// With this object as its first argument.
    Use(*mut ()),
}

/// Two hashes of all that was observed. The second ignores order.
#[derive(Default)]
pub struct Digest {
    pub ordered: u64,
    pub unordered: u64,
}

impl Write for Digest {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes().map(u64::from) {
            self.ordered =
                (self.ordered.rotate_left(5) ^ (byte + 1)).wrapping_mul(0x517c_c1b7_2722_0a95);
            let spread = (byte + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.unordered = self.unordered.wrapping_add(spread ^ (spread >> 29));
        }
        Ok(())
    }
}

pub struct Run {
    input: Reader,
    calls: &'static [Call],
    /// Where each observation is written out, if the host wants more than the digest.
    transcript: Option<Output>,
    pub(crate) digest: Digest,
    /// The calls are being timed, so nothing is observed.
    pub(crate) is_timed: bool,
    /// A result could not be observed, so the code that ran was not compared.
    pub(crate) has_overlooked: bool,
    /// Results and borrowed values are numbered as they come, here and in a counterexample.
    variables: usize,
    variable: usize,
    /// The expressions that lead from the variable to what is being observed.
    path: Vec<(&'static str, usize)>,
    questions: usize,
    observations: usize,
    /// What is left to do for each borrowed value.
    kept: Vec<Box<dyn FnOnce(&mut Run)>>,
}

impl Run {
    pub(crate) fn new(input: Reader, calls: &'static [Call], transcript: Option<Output>) -> Self {
        let (digest, path, kept) = Default::default();
        let (variables, variable, questions, observations) = Default::default();
        Self {
            input,
            calls,
            transcript,
            digest,
            is_timed: false,
            has_overlooked: false,
            variables,
            variable,
            path,
            questions,
            observations,
            kept,
        }
    }

    /// Makes each call of the input. A value that cannot be made ends it.
    pub(crate) fn play(&mut self) {
        for _ in 0..self.number() {
            if self.call(Role::Alone).is_none() {
                break;
            }
        }
        // As with local variables, what borrows a value goes before it does.
        while let Some(finish) = self.kept.pop() {
            finish(self);
        }
    }

    fn call(&mut self, role: Role) -> Option<()> {
        let call = self.calls[self.number() as usize];
        call(self, role)
    }

    pub fn number(&mut self) -> u64 {
        self.input.number()
    }

    pub fn integer(&mut self) -> u128 {
        u128::from(self.number()) | u128::from(self.number()) << 64
    }

    pub fn character(&mut self) -> char {
        char::from_u32(self.number() as u32).unwrap()
    }

    /// A copy, so that its alignment does not depend on its place in the batch.
    pub fn bytes(&mut self) -> &'static [u8] {
        self.input.bytes().to_vec().leak()
    }

    pub fn text(&mut self) -> &'static str {
        std::str::from_utf8(self.bytes()).unwrap()
    }

    pub fn object<T>(&mut self) -> Option<T> {
        let mut made: Option<T> = None;
        self.call(Role::Make((&mut made as *mut Option<T>).cast()))?;
        let mut object = made?;
        for _ in 0..self.number() {
            self.call(Role::Use((&mut object as *mut T).cast()))?;
        }
        Some(object)
    }

    /// Keeps `value` until the input ends, and then observes it. Plain data is never freed, since
    /// the library may have stored the reference.
    pub fn keep<T: 'static>(
        &mut self,
        value: T,
        is_dropped: bool,
        see: fn(&mut Run, &T),
    ) -> &'static mut T {
        let place = Box::into_raw(Box::new(value));
        self.begin();
        let variable = self.variable;
        self.kept.push(Box::new(move |run| {
            run.variable = variable;
            see(run, unsafe { &*place });
            if is_dropped {
                drop(unsafe { Box::from_raw(place) });
            }
        }));
        unsafe { &mut *place }
    }

    pub fn begin(&mut self) {
        self.variables += 1;
        self.variable = self.variables;
    }

    pub fn enter(&mut self, template: &'static str, index: usize) {
        self.path.push((template, index));
    }

    pub fn leave(&mut self) {
        self.path.pop();
    }

    pub fn has_seen_enough(&self) -> bool {
        self.path.len() > MAX_PATH || self.observations > MAX_OBSERVATIONS
    }

    /// A question that panics goes unanswered, and the others are still asked.
    pub fn ask(&mut self, question: &mut dyn FnMut(&mut Run)) {
        let (questions, path) = (self.questions, self.path.len());
        if questions < MAX_QUESTION_DEPTH && !self.is_timed {
            self.questions += 1;
            let _ = catch_unwind(AssertUnwindSafe(|| question(self)));
            self.questions = questions;
            self.path.truncate(path);
        }
    }

    pub fn see(&mut self, value: &dyn Debug) {
        if self.is_timed {
            return;
        }
        self.observations += 1;
        let _ = write!(self.digest, "{:?};", value);
        if let Some(output) = &mut self.transcript {
            let wrap = |inner: String, (template, index): &(&str, usize)| {
                template.replace("(#)", &format!("({})", index)).replace("$0", &inner)
            };
            let path = self.path.iter().fold("$0".to_owned(), wrap);
            let (path, text) =
                (crate::hex(path.as_bytes()), crate::hex(format!("{:?}", value).as_bytes()));
            output.line(format_args!("seen {} {} {}", self.variable, path, text));
        }
    }
}

/// Whether each type in `name`, which is from `type_name`, is a primitive or a standard one among `known`.
pub fn has_only_types(name: &str, known: &str) -> bool {
    let is_known = |path: &str| match path.rsplit_once("::") {
        Some((module, last)) => {
            ["core::", "alloc::", "std::"].iter().any(|it| module.starts_with(it))
                && known.split(' ').any(|it| it == last)
        }
        None => !["fn", "dyn"].contains(&path),
    };
    let mut paths = name.split(|it: char| !it.is_alphanumeric() && it != ':' && it != '_');
    !name.contains('*') && paths.all(is_known)
}

/// A value of a type that we know little of. Method lookup finds `Debugged` if it has `Debug`, and else `Unseen`.
pub struct Maybe<'a, T: ?Sized>(pub &'a T);

pub trait Debugged {
    fn debug_if(&self, run: &mut Run, is_wanted: fn(&str) -> bool);
}

impl<T: Debug + ?Sized> Debugged for Maybe<'_, T> {
    fn debug_if(&self, run: &mut Run, is_wanted: fn(&str) -> bool) {
        if is_wanted(std::any::type_name::<T>()) {
            run.see(&self.0);
        } else {
            run.has_overlooked = true;
        }
    }
}

pub trait Unseen {
    fn debug_if(&self, run: &mut Run, _: fn(&str) -> bool) {
        run.has_overlooked = true;
    }
}

impl<T: ?Sized> Unseen for &Maybe<'_, T> {}
