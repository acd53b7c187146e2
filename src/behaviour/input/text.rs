//! Texts and bytes. Each is drawn from a few related characters, so that they meet and repeat.

use super::Generator;

/// Characters that share a prefix, change their length or meaning with their case, or only look alike.
const ALPHABETS: &[&str] = &[
    "ab",
    "abc ",
    "aAbBzZ",
    "abcdefghijklmnopqrstuvwxyz ",
    "0123456789",
    "019.-+e_",
    "09afAFgGx",
    "@[`{/:",
    " \t\n\r",
    " \u{b}\u{c}\u{1c}\u{85}\u{a0}\u{2002}\u{2003}\u{2028}\u{3000}\u{feff}",
    "\0\u{1}\u{1f}\u{7f}\u{80}\u{ff}\u{100}",
    "\"'\\",
    "%+&=?#/.:",
    "<>&;,-_~*$!|()[]{}^",
    "eéèÉê\u{301}",
    "абАБš\u{161}\u{261}",
    "ΣσςΟοΔ",
    "ßẞİıIiǅﬁ\u{212a}ſ",
    "kKsS\u{212a}ſ",
    // The other case of each takes more bytes, or more characters.
    "ΐŉǰȺⱥﬃᾷ",
    "²½٣Ⅳ１",
    "日本語한\u{1100}\u{1161}",
    "😀😁\u{200d}\u{fe0f}🇩🇪𐐀",
    "\u{7ff}\u{800}\u{d7ff}\u{e000}\u{fffd}\u{ffff}\u{10000}\u{10ffff}",
];
/// The first few alphabets, which a path for plain text would take.
const PLAIN_ALPHABETS: usize = 14;
const ODD_BYTES: &[u8] = b"\x00\x01\x7f\x80\x81\xbf\xc0\xc2\xc3\xe0\xed\xf0\xf4\xf5\xfe\xff";

impl Generator<'_> {
    pub(super) fn word(&mut self) -> Vec<u8> {
        let is_of_patch = !self.patch.texts.is_empty() && self.random.u8(..4) == 0;
        let texts = if is_of_patch { &self.patch.texts } else { &self.project.texts };
        self.random.choice(texts).cloned().unwrap_or_default()
    }

    fn alphabet(&mut self) -> Vec<char> {
        let known = if self.random.bool() { PLAIN_ALPHABETS } else { ALPHABETS.len() };
        let mut alphabet = Vec::new();
        for _ in 0..self.random.u8(1..=3) {
            match self.random.u8(..5) {
                0 => alphabet.extend(String::from_utf8_lossy(&self.word()).chars().take(16)),
                _ => alphabet.extend(ALPHABETS[self.random.usize(..known)].chars()),
            }
        }
        if alphabet.is_empty() { vec!['a'] } else { alphabet }
    }

    pub(super) fn character(&mut self) -> char {
        if self.random.u8(..10) == 0 {
            let below = self.random.choice(['\u{80}', '\u{800}', char::MAX]).unwrap_or(char::MAX);
            return self.random.char(..below);
        }
        let alphabet = self.alphabet();
        alphabet[self.random.usize(..alphabet.len())]
    }

    /// A number at the end of a type, as a parser would meet it.
    fn numeral(&mut self) -> String {
        let top = u128::MAX
            >> self.random.choice([120, 121, 112, 113, 96, 97, 64, 65, 0, 1]).unwrap_or(0);
        let number = match self.random.u8(..4) {
            0 => self.random.u128(..=top),
            1 => self.known_number().unwrap_or(0).unsigned_abs(),
            _ => top.wrapping_add_signed(self.random.i128(-1..=2)),
        };
        let prefix = self.random.choice(["", "", "", "-", "+", "0", "000"]).unwrap_or_default();
        if self.random.u8(..6) == 0 {
            format!("{prefix}{number:x}")
        } else {
            format!("{prefix}{number}")
        }
    }

    fn fresh_text(&mut self) -> String {
        let (mut alphabet, length) = (self.alphabet(), self.length());
        // A worst case is often one character, over and over.
        if self.random.u8(..6) == 0 {
            self.random.shuffle(&mut alphabet);
            alphabet.truncate(self.random.usize(1..=2));
        }
        (0..length).map(|_| alphabet[self.random.usize(..alphabet.len())]).collect()
    }

    /// A short piece to put into a text.
    fn piece(&mut self) -> String {
        match self.random.u8(..8) {
            0..=3 => self.character().to_string(),
            4 | 5 => String::from_utf8_lossy(&self.word()).into_owned(),
            6 => self.numeral(),
            _ => self.fresh_text(),
        }
    }

    pub(super) fn text(&mut self) -> String {
        let earlier = self.random.choice(&self.texts).cloned();
        let text = match (self.random.u8(..12), earlier) {
            (0..=3, Some(earlier)) => self.edited_text(&String::from_utf8_lossy(&earlier)),
            (4, Some(earlier)) => String::from_utf8_lossy(&earlier).into_owned(),
            (5 | 6, _) => String::from_utf8_lossy(&self.word()).into_owned(),
            (7, _) => {
                let word = self.word();
                self.edited_text(&String::from_utf8_lossy(&word))
            }
            (8, _) => (0..self.random.u8(1..=4)).map(|_| self.piece()).collect(),
            _ => self.fresh_text(),
        };
        self.texts.push(text.clone().into_bytes());
        text
    }

    pub(super) fn bytes(&mut self) -> Vec<u8> {
        let earlier = self.random.choice(&self.texts).cloned();
        let bytes = match (self.random.u8(..11), earlier) {
            (0..=2, Some(earlier)) => self.edited_bytes(&earlier),
            (3, _) => self.word(),
            (4 | 5, _) => (0..self.length()).map(|_| self.random.u8(..)).collect(),
            (6, _) => vec![self.byte(); self.length()],
            (7, _) => (0..self.length()).map(|_| self.byte()).collect(),
            (8, _) => self.packed_number(),
            _ => self.text().into_bytes(),
        };
        self.texts.push(bytes.clone());
        bytes
    }

    /// A number that the code knows, as a decoder would meet it.
    fn packed_number(&mut self) -> Vec<u8> {
        let number = self.known_number().unwrap_or(1).cast_unsigned();
        let least = (128 - number.leading_zeros() as usize).div_ceil(8);
        let width = if self.random.bool() { least } else { least.next_power_of_two() };
        let mut bytes = number.to_le_bytes()[..width].to_vec();
        if self.random.bool() {
            bytes.reverse();
        }
        bytes
    }

    fn byte(&mut self) -> u8 {
        let odd = ODD_BYTES[self.random.usize(..ODD_BYTES.len())];
        if self.random.bool() { odd } else { self.random.u8(..) }
    }

    pub fn edited_text(&mut self, text: &str) -> String {
        let mut characters = Vec::from_iter(text.chars());
        let at = self.random.usize(..=characters.len());
        let run = characters[at..].iter().take_while(|it| it.is_ascii_digit()).count();
        match (self.random.u8(..13), characters.get(at).copied()) {
            (12, Some(old)) => characters[at] = self.other_case(old),
            (9.., _) => self.refill_fields(&mut characters),
            (8, Some(old)) => self.disguise(&mut characters, old),
            (0, Some(old)) => {
                let next = u32::from(old) ^ self.random.choice([1, 2, 32, 64, 256]).unwrap_or(1);
                // Code that reads a word at a time can carry from one character into its like.
                let kept = usize::from(self.random.bool());
                characters.splice(at + kept..at + 1, char::from_u32(next));
            }
            (1 | 2, _) if run > 0 => drop(characters.splice(at..at + run, self.numeral().chars())),
            _ => self.edit_sequence(&mut characters, |it| it.piece().chars().collect()),
        }
        characters.into_iter().collect()
    }

    /// A character that is the same as `old` in lower case or in upper case.
    fn other_case(&mut self, old: char) -> char {
        let is_alike = |new: &char| {
            new.to_lowercase().eq(old.to_lowercase()) || new.to_uppercase().eq(old.to_uppercase())
        };
        let known = ALPHABETS.iter().flat_map(|alphabet| alphabet.chars()).filter(is_alike);
        let cases = known.chain(old.to_uppercase().take(1)).filter(|new| *new != old);
        self.random.choice(Vec::from_iter(cases)).unwrap_or(old)
    }

    /// Puts other numbers and words of the same width into a few fields, so that a fixed format stays whole.
    fn refill_fields(&mut self, characters: &mut [char]) {
        let class = |it: &char| (it.is_ascii_digit(), it.is_ascii_alphabetic());
        let runs = characters.chunk_by_mut(|first, second| class(first) == class(second));
        let mut fields = Vec::from_iter(runs.filter(|run| run[0].is_ascii_alphanumeric()));
        self.random.shuffle(&mut fields);
        for field in fields.into_iter().take(self.random.usize(1..=3)) {
            let filling = if field[0].is_ascii_digit() {
                self.number_like(field)
            } else {
                self.word_of_width(field.len())
            };
            let filling = filling.chars().rev().chain(std::iter::repeat('0'));
            field.iter_mut().rev().zip(filling).for_each(|(old, new)| *old = new);
        }
    }

    fn number_like(&mut self, digits: &[char]) -> String {
        let old: u128 = String::from_iter(digits).parse().unwrap_or(0);
        let scale = 10u128.pow(self.random.u32(..digits.len().min(30) as u32));
        let number = match self.random.u8(..6) {
            0 => old.saturating_add_signed(self.random.i128(-2..=2)),
            1 | 2 => self.known_number().unwrap_or(0).unsigned_abs(),
            // A round number, or the last before one.
            3 | 4 => {
                let round = (old / scale).saturating_add(self.random.u128(..=2));
                round.saturating_mul(scale).saturating_sub(self.random.u128(..=3) / 3)
            }
            _ => self.random.u128(..scale * 10),
        };
        number.to_string()
    }

    /// One from the project's literals, if a few tries find one.
    fn word_of_width(&mut self, width: usize) -> String {
        for _ in 0..8 {
            let literal = self.word();
            let words = literal.split(|byte| !byte.is_ascii_alphabetic());
            let fitting = Vec::from_iter(words.filter(|word| word.len() == width).take(16));
            if let Some(word) = self.random.choice(fitting) {
                return String::from_utf8_lossy(word).into_owned();
            }
        }
        (0..width).map(|_| self.random.alphabetic()).collect()
    }

    /// Replaces some characters of the class of `like` by others of that class, which a path for ASCII mistakes.
    fn disguise(&mut self, characters: &mut [char], like: char) {
        let classes =
            [char::is_whitespace, char::is_numeric, char::is_uppercase, char::is_lowercase];
        let is_in =
            classes.into_iter().find(|is_in| is_in(like)).unwrap_or(|it| !it.is_alphanumeric());
        let members = |text: &&str| Vec::from_iter(text.chars().filter(|it| is_in(*it)));
        let families = Vec::from_iter(ALPHABETS.iter().map(members).filter(|it| it.len() > 1));
        let Some(family) = self.random.choice(families) else { return };
        let (is_only_like, rarity) = (self.random.bool(), self.random.u8(1..=6));
        for character in characters.iter_mut().filter(|it| is_in(**it)) {
            if (*character == like || !is_only_like) && self.random.u8(..rarity) == 0 {
                *character = family[self.random.usize(..family.len())];
            }
        }
    }

    pub fn edited_bytes(&mut self, bytes: &[u8]) -> Vec<u8> {
        let (mut bytes, at) = (bytes.to_vec(), self.random.usize(..=bytes.len()));
        match (self.random.u8(..6), bytes.get_mut(at)) {
            (0, Some(byte)) => *byte ^= 1 << self.random.u8(..8),
            (1 | 2, _) => self.edit_sequence(&mut bytes, |it| vec![it.byte()]),
            (3, _) => bytes = self.edited_text(&String::from_utf8_lossy(&bytes)).into_bytes(),
            _ => self.edit_sequence(&mut bytes, |it| it.piece().into_bytes()),
        }
        bytes
    }
}
