//! Makes new inputs from the shapes of an API.

use super::{Input, Invocation, Value, Words};
use crate::behaviour::api::{Api, Shape, Ty};

/// How many calls deeper than its simplest an input's objects may be.
const SPARE_DEPTH: usize = 3;
const MAX_ELEMENTS: usize = 70_000;
/// The room that one call takes, in elements.
const ROOM_OF_CALL: usize = 40;

/// It lasts for one input.
pub struct Generator<'a> {
    pub(super) api: &'a Api,
    pub(super) project: &'a Words,
    /// The literals that the patch adds or removes.
    pub(super) patch: &'a Words,
    /// The constants that the code has been seen to compare with.
    pub(super) compared: &'a [i128],
    /// Keeps numbers small, for a call that large ones make hang.
    pub(super) is_tame: bool,
    pub(super) random: fastrand::Rng,
    /// How many more elements the input may get.
    pub(super) room: usize,
    /// What the input has so far. Arguments that are equal, or nearly, find most faults.
    pub(super) numbers: Vec<i128>,
    pub(super) texts: Vec<Vec<u8>>,
    /// How many of its arguments are copies of others.
    pub(super) copies: usize,
}

impl<'a> Generator<'a> {
    pub fn new(api: &'a Api, project: &'a Words, patch: &'a Words, seed: u64) -> Self {
        let (numbers, texts, copies) = Default::default();
        let (random, room) = (fastrand::Rng::with_seed(seed), MAX_ELEMENTS);
        Self {
            api,
            project,
            patch,
            compared: &[],
            is_tame: false,
            random,
            room,
            numbers,
            texts,
            copies,
        }
    }

    pub fn guided(self, compared: &'a [i128], is_tame: bool) -> Self {
        Self { compared, is_tame, ..self }
    }

    pub fn input(&mut self, call: usize) -> Input {
        // A second call meets whatever the first left in a static.
        let count = if self.random.u8(..16) == 0 { 2 } else { 1 };
        Input((0..count).map(|_| self.invocation(call, 0, SPARE_DEPTH)).collect())
    }

    /// `spare` is how much deeper than they must its objects may be.
    fn invocation(&mut self, call: usize, skipped: usize, spare: usize) -> Invocation {
        self.room = self.room.saturating_sub(ROOM_OF_CALL);
        let shapes = &self.api.calls[call].parameters[skipped..];
        let arguments = shapes.iter().map(|it| self.value(it, spare)).collect();
        let mut invocation = Invocation { call, arguments, shares: self.random.bool() };
        if self.random.u8(..3) == 0 {
            self.liken(&mut invocation);
        }
        invocation
    }

    pub(super) fn value(&mut self, shape: &Shape, spare: usize) -> Value {
        let spare = if self.room == 0 { 0 } else { spare };
        match shape {
            Shape::Integer(integer) => Value::Integer(self.integer(integer)),
            Shape::Float(_) => Value::Float(self.float()),
            Shape::Char => Value::Char(self.character()),
            Shape::Text => Value::Text(self.text()),
            Shape::Bytes => Value::Bytes(self.bytes()),
            Shape::Borrowed { inner, .. } => self.value(inner, spare),
            Shape::List { element, length, .. } => {
                let depth = self.api.depth_of(std::slice::from_ref(element));
                let may_fill = depth.is_some_and(|depth| depth == 0 || spare > 0);
                let length = length.unwrap_or_else(|| if may_fill { self.length() } else { 0 });
                Value::List(self.elements(element, length, spare.saturating_sub(1)))
            }
            Shape::Object(ty) => self.object(ty, spare),
            Shape::Choice(forms) => {
                let depth = |at: &usize| self.api.depth_of(&forms[*at].parts);
                let limit = if spare > 0 {
                    Some(usize::MAX)
                } else {
                    (0..forms.len()).filter_map(|at| depth(&at)).min()
                };
                let fitting =
                    (0..forms.len()).filter(|at| depth(at).is_some() && depth(at) <= limit);
                let index =
                    self.random.choice(Vec::from_iter(fitting)).expect("the call is usable");
                let parts = forms[index].parts.iter().map(|it| self.value(it, spare));
                Value::Form { index, parts: parts.collect() }
            }
        }
    }

    /// Often a few values over and over, or in order.
    fn elements(&mut self, element: &Shape, length: usize, spare: usize) -> Vec<Value> {
        let is_scalar = matches!(element, Shape::Integer(_) | Shape::Float(_) | Shape::Char);
        let distinct = match self.random.u8(..4) {
            0 => self.random.usize(1..=4),
            _ if is_scalar => 300,
            _ => 24,
        };
        let mut items =
            Vec::from_iter((0..distinct.min(length)).map(|_| self.value(element, spare)));
        let drawn = items.len();
        // A copy of a large element would take no room.
        let length = if is_scalar || self.room > length * 100 { length } else { drawn };
        while items.len() < length {
            items.push(items[self.random.usize(..drawn)].clone());
        }
        if let (Shape::Integer(integer), Some(&Value::Integer(first))) = (element, items.first()) {
            let key = |it: &Value| if let Value::Integer(number) = it { *number } else { 0 };
            match self.random.u8(..10) {
                0 | 1 => items.sort_by_key(key),
                2 => items.sort_by_key(|it| std::cmp::Reverse(key(it))),
                3 => {
                    let numbers =
                        (0..length as i128).map(|at| integer.wrap(first.wrapping_add(at)));
                    items = numbers.map(Value::Integer).collect();
                }
                4 => items.fill_with(|| Value::Integer(integer.wrap(self.random.i128(0..1000)))),
                _ => {}
            }
        }
        items
    }

    fn object(&mut self, ty: &Ty, spare: usize) -> Value {
        let api = self.api;
        let kind = &api.kinds[ty];
        let is_simplest =
            |call: &usize| api.depth_of(&api.calls[*call].parameters) <= Some(kind.depth);
        // Makers are listed simplest first.
        let is_free = spare > 0 && self.random.bool();
        let choices =
            if is_free { kind.makers.len() } else { kind.makers.partition_point(is_simplest) };
        let call = kind.makers[self.random.usize(..choices)];
        let maker = self.invocation(call, 0, spare.saturating_sub(1)).into();
        let count = match self.random.u8(..8) {
            _ if spare == 0 => 0,
            0 | 1 => 0,
            2..=5 => self.random.usize(1..=5),
            6 => self.random.usize(1..=20),
            _ => self.length().min(self.room / ROOM_OF_CALL),
        };
        // A few kinds of step, many times over, build up a state that all kinds in turn would undo.
        let favourites = Vec::from_iter((0..self.random.u8(1..=4)).filter_map(|_| self.user(ty)));
        let step = |_| {
            let call = match self.random.u8(..4) {
                0 => self.user(ty)?,
                _ => *self.random.choice(&favourites)?,
            };
            Some(self.invocation(call, 1, spare.saturating_sub(2)))
        };
        Value::Object { maker, steps: (0..count).filter_map(step).collect() }
    }

    /// A call that borrows an object of `ty`. Most change it.
    fn user(&mut self, ty: &Ty) -> Option<usize> {
        let users = &self.api.kinds[ty].users;
        let tries = Vec::from_iter((0..4).filter_map(|_| self.random.choice(users).copied()));
        tries.iter().find(|call| self.api.calls[**call].mutates()).or(tries.first()).copied()
    }

    pub(super) fn step(&mut self, ty: &Ty) -> Option<Invocation> {
        let call = self.user(ty)?;
        Some(self.invocation(call, 1, 1))
    }
}
