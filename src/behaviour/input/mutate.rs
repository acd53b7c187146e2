//! Edits an input that has reached something new.

use super::{Generator, Input, Invocation, Value, arguments, children, unborrowed};
use crate::behaviour::api::Shape;

/// A constant that the code compared something with, and that something.
type Comparison = (u64, u64);

const MAX_COPIES: usize = 2;
const FLOODS: [usize; 3] = [1 << 17, 300_000, 1 << 20];

impl Generator<'_> {
    /// `comparisons` are those that `input` led to.
    pub fn mutated(&mut self, input: &Input, comparisons: &[Comparison]) -> Input {
        let (api, mut input) = (self.api, input.clone());
        input.visit(api, &mut |_, value| match value {
            Value::Integer(number) => self.numbers.push(*number),
            Value::Text(text) => self.texts.push(text.clone().into_bytes()),
            Value::Bytes(bytes) => self.texts.push(bytes.clone()),
            _ => {}
        });
        let size = self.numbers.len() + self.texts.iter().map(Vec::len).sum::<usize>();
        self.room = self.room.saturating_sub(size);
        if let (0, Some(comparison)) = (self.random.u8(..5), self.random.choice(comparisons)) {
            self.satisfy(&mut input, *comparison);
        }
        if self.random.u8(..40) == 0 {
            let length = self.length().max(64);
            return self.enlarged(input, length);
        }
        for _ in 0..self.random.choice([1, 1, 1, 2, 2, 4]).unwrap_or(1) {
            if let Some((shape, value)) = self.random.choice(arguments(api, &mut input.0)) {
                self.mutate(shape, value);
            }
        }
        if self.random.u8(..8) == 0 {
            self.liken(&mut input.0[0]);
        }
        input
    }

    /// Makes one argument a copy of another of its shape, often with a few edits.
    pub(super) fn liken(&mut self, invocation: &mut Invocation) {
        let shapes = invocation.shapes(self.api);
        let is_alike = |(from, to): &(usize, usize)| {
            from != to && unborrowed(&shapes[*from]) == unborrowed(&shapes[*to])
        };
        let pairs = (0..shapes.len()).flat_map(|from| (0..shapes.len()).map(move |to| (from, to)));
        let pair = self.random.choice(Vec::from_iter(pairs.filter(is_alike)));
        // A copy within a copy would double the input at each level.
        let Some((from, to)) = pair.filter(|_| self.copies < MAX_COPIES) else { return };
        self.copies += 1;
        let mut copy = invocation.arguments[from].clone();
        match (self.random.u8(..4), unborrowed(&shapes[to]), &mut copy) {
            // Code that trims a common start and end then meets the whole of it.
            (0, _, Value::Text(text)) => {
                *text = format!("{}{text}{}", self.character(), self.character())
            }
            (0, Shape::List { element, length: None, .. }, Value::List(items))
                if !items.is_empty() =>
            {
                items.insert(0, self.value(element, 0));
                items.push(self.value(element, 0));
            }
            (edits, ..) => (1..edits).for_each(|_| self.mutate(&shapes[to], &mut copy)),
        }
        invocation.arguments[to] = copy;
    }

    /// `input` with some of its texts and lists brought to `length`: either repeated, or lost in a
    /// long run of one element, as a rare character is in plain text.
    pub fn enlarged(&mut self, mut input: Input, length: usize) -> Input {
        input.visit(self.api, &mut |shape, value| match (shape, value) {
            _ if self.room < length || self.random.u8(..4) == 0 => {}
            (_, Value::Text(text)) => {
                *text = String::from_iter(self.stretched(text.chars().collect(), length, 'a'));
            }
            (_, Value::Bytes(bytes)) => *bytes = self.stretched(bytes.clone(), length, b'a'),
            (Shape::List { length: None, element, .. }, Value::List(items))
                if matches!(**element, Shape::Integer(_) | Shape::Float(_)) =>
            {
                let plain = self.value(element, 0);
                *items = self.stretched(items.clone(), length, plain);
            }
            _ => {}
        });
        input
    }

    /// `input` with one of its texts as a run of one extreme or typical value, which is long enough
    /// to overflow a sum in 32 bits. `None` if it has no text.
    pub fn flooded(&mut self, mut input: Input) -> Option<Input> {
        let is_text = |value: &Value| matches!(value, Value::Text(_) | Value::Bytes(_));
        let mut count = 0;
        input.visit(self.api, &mut |_, value| count += usize::from(is_text(value)));
        let (chosen, length) = (self.random.choice(0..count)?, self.random.choice(FLOODS)?);
        let mut positions = 0..;
        input.visit(self.api, &mut |_, value| match value {
            _ if !is_text(value) || positions.next() != Some(chosen) => {}
            Value::Text(text) => {
                let own = self.random.choice(Vec::from_iter(text.chars().take(64)));
                let filler = self.random.choice([own.unwrap_or('a'), '\n']).unwrap_or('a');
                *text = filler.to_string().repeat(length / filler.len_utf8());
            }
            Value::Bytes(bytes) => {
                let own = self.random.choice(&*bytes).copied().unwrap_or(b'a');
                *bytes = vec![self.random.choice([own, 0, u8::MAX]).unwrap_or(0); length];
            }
            _ => {}
        });
        Some(input)
    }

    fn stretched<T: Clone>(&mut self, mut items: Vec<T>, length: usize, plain: T) -> Vec<T> {
        self.room -= length;
        if self.random.u8(..3) == 0 {
            resize(&mut items, length);
            return items;
        }
        let own = self.random.choice(&items).cloned().filter(|_| self.random.bool());
        let at = self.random.choice([0, items.len() / 2, items.len()]).unwrap_or(0);
        let run = vec![own.unwrap_or(plain); length.saturating_sub(items.len())];
        items.splice(at..at, run);
        items
    }

    /// Puts the constant where its operand came from: a number, a character or a length.
    fn satisfy(&mut self, input: &mut Input, (constant, operand): Comparison) {
        let wanted = constant.wrapping_add_signed(self.random.choice([0, 0, 1, -1]).unwrap_or(0));
        let has_room = wanted <= (self.room as u64).min(operand.saturating_mul(64).max(5000));
        let is_length = |length: usize| has_room && length as u64 == operand;
        let character = u32::try_from(wanted).ok().and_then(char::from_u32);
        input.visit(self.api, &mut |shape, value| match (shape, value) {
            _ if self.random.u8(..4) == 0 => {}
            (Shape::Integer(integer), Value::Integer(number)) if *number as u64 == operand => {
                *number = integer.wrap(wanted.cast_signed().into());
            }
            (_, Value::Char(old)) if u64::from(*old) == operand => *old = character.unwrap_or(*old),
            (_, Value::Text(text))
                if is_length(text.len()) && wanted > operand && self.random.bool() =>
            {
                let filler = self.random.choice([" ", " ", "0", "\n"]).unwrap_or(" ");
                let at = if self.random.bool() { 0 } else { text.len() };
                text.insert_str(at, &filler.repeat((wanted - operand) as usize));
            }
            (_, Value::Text(text)) if is_length(text.len()) => {
                *text = text.chars().chain(['a']).cycle().take(wanted as usize).collect();
            }
            (_, Value::Bytes(bytes)) if is_length(bytes.len()) => resize(bytes, wanted as usize),
            (Shape::List { length: None, element, .. }, Value::List(items))
                if is_length(items.len())
                    && matches!(**element, Shape::Integer(_) | Shape::Float(_)) =>
            {
                resize(items, wanted as usize);
            }
            (_, Value::Text(text)) => {
                let old = u32::try_from(operand).ok().and_then(char::from_u32);
                if let Some((old, new)) = old.zip(character) {
                    *text = text.replacen(old, &new.to_string(), self.random.usize(1..=3));
                }
            }
            (_, Value::Bytes(bytes)) => {
                let width = (64 - (operand | wanted | 1).leading_zeros() as usize).div_ceil(8);
                let is_big_endian = self.random.bool();
                let [old, new] = [operand, wanted].map(|number| match is_big_endian {
                    true => number.to_be_bytes()[8 - width..].to_vec(),
                    false => number.to_le_bytes()[..width].to_vec(),
                });
                if let Some(at) = bytes.windows(width).position(|window| window == old) {
                    bytes[at..at + width].copy_from_slice(&new);
                }
            }
            _ => {}
        });
    }

    fn mutate(&mut self, shape: &Shape, value: &mut Value) {
        let goes_deeper = match value {
            Value::Form { .. } => self.random.u8(..8) > 0,
            _ => self.random.bool(),
        };
        if goes_deeper
            && let Some((shape, child)) = self.random.choice(children(self.api, shape, value))
        {
            return self.mutate(shape, child);
        }
        match (unborrowed(shape), value) {
            (_, value) if self.random.u8(..10) == 0 => *value = self.value(shape, 2),
            (Shape::Integer(integer), Value::Integer(number)) if self.random.bool() => {
                let reach = if self.random.u8(..4) > 0 { 2 } else { 1 << self.random.u8(2..24) };
                *number = integer.wrap(number.wrapping_add(self.random.i128(-reach..=reach)));
            }
            (_, Value::Text(text)) => *text = self.edited_text(text),
            (_, Value::Bytes(bytes)) => *bytes = self.edited_bytes(bytes),
            (Shape::List { element, length: None, .. }, Value::List(items))
                if self.api.depth_of(std::slice::from_ref(element)).is_some() =>
            {
                let is_scalar = matches!(**element, Shape::Integer(_) | Shape::Float(_));
                self.with_room_for(if is_scalar { usize::MAX } else { 64 }, |it| {
                    it.edit_sequence(items, |it| vec![it.value(element, 1)]);
                });
            }
            (Shape::Object(ty), Value::Object { steps, .. }) => self.with_room_for(300, |it| {
                it.edit_sequence(steps, |it| Vec::from_iter(it.step(ty)));
            }),
            (_, value) => *value = self.value(shape, 2),
        }
    }

    /// Copies of large elements would soon fill the memory.
    fn with_room_for(&mut self, elements: usize, edit: impl FnOnce(&mut Self)) {
        let set_aside = self.room.saturating_sub(elements);
        self.room -= set_aside;
        edit(self);
        self.room += set_aside;
    }

    pub(super) fn edit_sequence<T: Clone>(
        &mut self,
        items: &mut Vec<T>,
        piece: impl FnOnce(&mut Self) -> Vec<T>,
    ) {
        let start = match self.random.u8(..6) {
            0 => 0,
            1 => items.len(),
            _ => self.random.usize(..=items.len()),
        };
        let longest = if self.random.u8(..4) == 0 { items.len() } else { 2 };
        let end = items.len().min(start + self.random.usize(1..=longest.max(1)));
        match self.random.u8(..12) {
            0 | 1 => drop(items.drain(start..end)),
            2 => items[start..end].reverse(),
            3 if end - start <= self.room => {
                let (copy, at) = (items[start..end].to_vec(), self.random.usize(..=items.len()));
                items.splice(at..at, copy);
            }
            4 => {
                let run =
                    Vec::from_iter(items[start..end].iter().cycle().take(self.length()).cloned());
                items.splice(start..start, run);
            }
            5 => resize(items, self.length()),
            6..=8 => drop(items.splice(start..end, piece(self))),
            _ => drop(items.splice(start..start, piece(self))),
        }
    }
}

/// Cuts `items` short, or repeats them.
fn resize<T: Clone>(items: &mut Vec<T>, length: usize) {
    *items = items.iter().cycle().take(length).cloned().collect();
}
