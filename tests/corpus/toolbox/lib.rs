//! A little of each kind of API.

use std::collections::HashMap;
use std::io::{self, Read, Write};

pub fn sum(values: &[u32]) -> u64 {
    let mut total = 0;
    for _ in 0..8 {
        total = values.iter().fold(0, |total, each| std::hint::black_box(total + u64::from(*each)));
    }
    total
}

pub fn shout(text: impl AsRef<str>) -> String {
    text.as_ref().to_uppercase()
}

pub fn keep<T: Clone>(items: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool) {
    items.retain(is_wanted);
}

pub fn copy<R: Read, W: Write>(mut from: R, mut to: W) -> io::Result<()> {
    let mut all = Vec::new();
    from.read_to_end(&mut all)?;
    to.write_all(&all)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().map(|value| value.clamp(0.0, 1.0)).sum::<f64>() / values.len() as f64
}

pub fn distinct(values: &[u8]) -> Vec<u8> {
    let counts: HashMap<u8, ()> = values.iter().map(|value| (*value, ())).collect();
    counts.into_keys().collect()
}

pub fn first(values: &[u8]) -> u8 {
    values[0]
}

pub fn trailing_zeros(number: u32) -> u32 {
    number.trailing_zeros()
}

pub fn file_name(path: &std::path::Path) -> bool {
    path.file_name().is_some()
}

const MAX_DEPTH: usize = 4 + 4;

pub fn is_deep(path: &std::path::Path) -> bool {
    path.iter().count() > MAX_DEPTH
}

#[inline] pub fn is_rooted(path: &std::path::Path) -> bool { path.has_root() }

pub fn doubler(start: u8) -> impl Fn() -> u8 {
    move || start.wrapping_mul(2)
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

pub fn greet(to: &mut impl Write) -> io::Result<()> {
    to.write_all(b"hello")
}

pub fn are_equal(left: &[f64], right: &[f64]) -> bool {
    left == right
}

pub fn total(values: impl IntoIterator<Item = u8>) -> usize {
    values.into_iter().count()
}

pub trait Loud: ToOwned {
    fn loud(&self) -> Self::Owned;
}

impl Loud for str {
    fn loud(&self) -> Self::Owned {
        self.replace('.', "!")
    }
}

pub fn tabulate(count: u8, cell: impl FnMut(usize) -> bool) -> Vec<bool> {
    (0..count.into()).map(cell).collect()
}

pub fn weight(bytes: &[u8]) -> u64 {
    bytes.iter().map(|byte| u64::from(*byte) * 200).sum()
}

pub fn next_byte(from: &mut impl Read) -> Option<u8> {
    let mut byte = [0];
    from.read_exact(&mut byte).ok()?;
    Some(byte[0])
}

pub fn count_if(text: &str, is_wanted: fn(char) -> bool) -> usize {
    text.chars().filter(|it| is_wanted(*it)).count()
}

pub fn place() -> String {
    format!("{:?}", std::env::current_dir())
}

pub fn has_percent(bytes: &[u8]) -> bool {
    bytes.contains(&b'%')
}

pub trait Words {
    fn words(&self) -> Split<'_>;
}

impl Words for str {
    fn words(&self) -> Split<'_> {
        Split(self.split(' '))
    }
}

pub struct Separated<const BY: char>(pub String);
pub type Commas = Separated<','>;

impl<const BY: char> Separated<BY> {
    pub fn fields(&self) -> usize {
        self.0.split(BY).count()
    }
}

#[derive(Clone)]
pub struct Level(pub u8);

pub struct Split<'a>(std::str::Split<'a, char>);

impl<'a> Iterator for Split<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        self.0.find(|word| !word.is_empty())
    }
}

#[derive(Debug)]
pub enum Problem {
    Empty,
    BadDigit { at: usize },
}

#[derive(Debug)]
pub struct Stack {
    digits: Vec<u8>,
}

impl std::str::FromStr for Stack {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match text.char_indices().find(|(_, it)| !it.is_ascii_digit()) {
            _ if text.is_empty() => Err(Problem::Empty),
            Some((at, _)) => Err(Problem::BadDigit { at }),
            None => Ok(Stack { digits: text.bytes().map(|digit| digit - b'0').collect() }),
        }
    }
}

impl Stack {
    pub fn push(&mut self, digit: u8) {
        self.digits.push(digit % 10);
    }

    pub fn pop(&mut self) -> Option<u8> {
        self.digits.pop()
    }

    pub fn capacity(&self) -> usize {
        self.digits.capacity()
    }

    pub fn is_even(&self) -> bool {
        self.digits.last().is_some_and(|digit| digit % 2 == 0)
    }
}

#[test]
fn sums() {
    assert_eq!(sum(&[1, 2]), 3);
}
