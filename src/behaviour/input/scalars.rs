//! Numbers and lengths at which code tends to go wrong.

use super::Generator;
use crate::behaviour::api::Integer;

/// A number below this is seldom a count that makes a call hang.
const TAME: i128 = 300;

impl Generator<'_> {
    /// One of the patch's numbers or the project's, or one that the code compared something with.
    pub(super) fn known_number(&mut self) -> Option<i128> {
        let from = [&self.patch.numbers[..], &self.project.numbers, self.compared];
        let numbers = from[self.random.usize(..from.len())];
        Some(self.random.choice(numbers)?.wrapping_add(self.random.i128(-1..=1)))
    }

    pub(super) fn integer(&mut self, integer: &Integer) -> i128 {
        let earlier = self.random.choice(&self.numbers).copied();
        let (bits, step) = (integer.bits, self.random.i128(-1..=1));
        let number = match self.random.u8(..23) {
            0..=5 => self.random.i128(0..=4),
            6..=8 => self.random.i128(0..=20),
            9 => self.random.i128(0..TAME),
            10..=12 => earlier.unwrap_or(1).wrapping_add(step * self.random.i128(0..=1)),
            13 | 14 => self.known_number().unwrap_or(8),
            15 => (1i128 << self.random.u32(..bits)).wrapping_add(step),
            16 => 10i128.wrapping_pow(self.random.u32(..=bits * 3 / 10)).wrapping_add(step),
            // The ends of this type, or of a narrower one.
            17 => {
                let width = self.random.choice([8, 16, 32, 64, bits, bits, bits]).unwrap_or(bits);
                let top = u128::MAX >> (128 - width) >> self.random.u8(0..=1);
                top.cast_signed().wrapping_add(step)
            }
            18 => self.random.i128(..) >> self.random.u32(128 - bits..128),
            // Beside a square, a cube or a multiple, rounding decides the answer.
            19 => {
                let power = self.random.u32(2..=3);
                let root = self.random.u128(..) >> self.random.u32(128 - bits / power..128);
                root.wrapping_pow(power).cast_signed().wrapping_add(step)
            }
            20 => {
                let factor = self.random.i128(0..) >> self.random.u32(128 - bits / 2..128);
                earlier.unwrap_or(10).wrapping_mul(factor).wrapping_add(step)
            }
            // Here a product begins to overflow.
            21 => {
                let top = u128::MAX >> (128 - bits) >> u32::from(integer.is_signed);
                let known = self.known_number().filter(|_| self.random.bool());
                let divisor = known.map_or(self.random.u128(2..=10), |it| it.unsigned_abs().max(2));
                let number = top / divisor * self.random.u128(1..divisor.min(5));
                number.cast_signed().wrapping_add(self.random.i128(-2..=2))
            }
            _ => self.random.i128(..),
        };
        let is_negated = integer.is_signed && self.random.u8(..4) == 0;
        let number = integer.wrap(if is_negated { number.wrapping_neg() } else { number });
        let number = if self.is_tame { integer.wrap(number % TAME) } else { number };
        self.numbers.push(number);
        number
    }

    pub(super) fn float(&mut self) -> f64 {
        const SPECIAL: [f64; 16] = [
            0.0,
            f64::NAN,
            f64::INFINITY,
            f64::MAX,
            f64::MIN_POSITIVE,
            f64::EPSILON,
            5e-324,
            f32::MAX as f64,
            f32::MIN_POSITIVE as f64,
            16_777_217.0,
            9_007_199_254_740_992.0,
            9.3e18,
            0.1,
            std::f64::consts::PI,
            // Fractions approach this one most slowly.
            std::f64::consts::GOLDEN_RATIO,
            0.499_999_999_999_999_94,
        ];
        let number = match self.random.u8(..12) {
            0..=3 => f64::from(self.random.u8(..8)) / 2.0,
            4 | 5 => self.random.f64() * 100.0,
            6 | 7 => SPECIAL[self.random.usize(..SPECIAL.len())],
            8 => 10f64.powi(self.random.i32(-24..24)),
            9 => self.random.choice(&self.project.floats).copied().unwrap_or(1.0),
            10 => self.known_number().unwrap_or(3) as f64,
            _ => f64::from_bits(self.random.u64(..)),
        };
        let number = if self.random.u8(..4) == 0 { -number } else { number };
        // A counterexample could not spell another NaN.
        if number.is_nan() { f64::NAN } else { number }
    }

    /// Mostly short, but also around each size at which a faster version may change its way.
    pub(super) fn length(&mut self) -> usize {
        let around = |size: usize, it: &mut Self| (size + it.random.usize(..=3)).saturating_sub(1);
        let length = match self.random.u16(..400) {
            0..260 => self.random.usize(..=6),
            260..330 => self.random.usize(..=20),
            330..355 => self.random.usize(..=100),
            355..382 => around(1 << self.random.u8(3..=8), self),
            382..396 => self.known_number().map_or(7, |it| it.clamp(0, i128::MAX) as usize % 5000),
            396..399 => around(1 << self.random.u8(9..=12), self),
            _ => match self.known_number() {
                Some(size @ 5000..=70_000) => size as usize,
                _ => around(1 << self.random.u8(12..=16), self),
            },
        };
        let length = length.min(self.room);
        self.room -= length;
        length
    }
}
