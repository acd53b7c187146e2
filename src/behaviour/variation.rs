//! Other inputs for a command: its own arguments and files, cut down and edited.

use super::api::Api;
use super::input::{Generator, Words};

/// Most variations are small, so that many can run.
const SMALL_BYTES: usize = 4096;

#[derive(Clone, PartialEq)]
pub struct Variation {
    pub arguments: Vec<String>,
    /// The contents of each input file.
    pub files: Vec<Vec<u8>>,
}

impl Variation {
    /// The positions of the arguments that may be replaced. `is_fixed` says which name files or commands.
    pub fn open_arguments(&self, is_fixed: impl Fn(usize) -> bool) -> Vec<usize> {
        let is_flag = |word: &str| word.starts_with('-') && !word.contains('=');
        let all = 0..self.arguments.len();
        all.filter(|at| !is_fixed(*at) && !is_flag(&self.arguments[*at])).collect()
    }

    /// With `is_large` it stays near this one's size, where a faster version may take another path.
    pub fn varied(&self, open: &[usize], is_large: bool, random: &mut fastrand::Rng) -> Self {
        let (api, words) = (Api::new(serde_json::Value::Null), Words::default());
        let mut generator = Generator::new(&api, &words, &words, random.u64(..));
        let mut varied = self.clone_without_files();
        for &at in open {
            let (flag, value) =
                self.arguments[at].split_at(self.arguments[at].find('=').map_or(0, |it| it + 1));
            let is_text_varied = (!is_large || self.files.is_empty()) && random.u8(..4) == 0;
            let value = match value.parse::<u64>() {
                Ok(number) if is_large => (number - random.u64(..=number.div_ceil(16))).to_string(),
                Ok(number) => random.u64(..=number.min(1 << random.clone().u8(1..14))).to_string(),
                Err(_) if is_text_varied => generator.edited_text(value).replace('\0', ""),
                Err(_) => continue,
            };
            varied.arguments[at] = format!("{flag}{value}");
        }
        for contents in &self.files {
            let mut piece =
                if is_large { most_of(contents, random) } else { piece_of(contents, random) };
            for _ in 0..if is_large { 0 } else { random.u8(..4) } {
                piece = match str::from_utf8(&piece) {
                    Ok(text) if random.u8(..8) > 0 => generator.edited_text(text).into_bytes(),
                    _ => generator.edited_bytes(&piece),
                };
            }
            varied.files.push(piece);
        }
        varied
    }

    /// The forms of a file that a faster reader most often forgets: empty, with no last line ending,
    /// and with the line endings of Windows.
    pub fn edge_cases(&self) -> Vec<Self> {
        type Form = fn(&[&[u8]]) -> Vec<u8>;
        let forms: [Form; 3] = [
            |_| Vec::new(),
            |lines| lines.join(&b"\n"[..]),
            |lines| lines.iter().flat_map(|line| [line, &b"\r\n"[..]].concat()).collect(),
        ];
        let in_form = |form: Form| {
            let file = |contents: &Vec<u8>| {
                let start = lines(&contents[..contents.len().min(SMALL_BYTES)]);
                form(&Vec::from_iter(start.into_iter().map(<[u8]>::trim_ascii_end)))
            };
            Self { files: self.files.iter().map(file).collect(), ..self.clone_without_files() }
        };
        forms.map(in_form).into()
    }

    fn clone_without_files(&self) -> Self {
        Self { arguments: self.arguments.clone(), files: Vec::new() }
    }

    /// Versions with a part of one file left out, the largest part first.
    pub fn smaller(&self) -> impl Iterator<Item = Self> {
        let cuts =
            [2, 4, 8].into_iter().flat_map(|parts| (0..parts).map(move |part| (part, parts)));
        cuts.flat_map(move |(part, parts)| {
            (0..self.files.len()).filter_map(move |at| {
                let length = self.files[at].len();
                let cut = part * length / parts..(part + 1) * length / parts;
                let mut smaller = (!cut.is_empty()).then(|| self.clone())?;
                smaller.files[at].drain(cut);
                Some(smaller)
            })
        })
    }
}

fn lines(contents: &[u8]) -> Vec<&[u8]> {
    contents.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Without one line, or with one byte changed if there is only one.
fn most_of(contents: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut lines = lines(contents);
    if lines.len() > 2 {
        lines.remove(random.usize(1..lines.len() - 1));
        return lines.concat();
    }
    let mut bytes = contents.to_vec();
    let digits = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at].is_ascii_alphanumeric()));
    if let Some(at) = random.choice(digits) {
        bytes[at] ^= 1;
    }
    bytes
}

/// A few lines. The first and the last are often kept, since they may be a header or close a bracket.
fn piece_of(contents: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let from = random.usize(..=contents.len().saturating_sub(SMALL_BYTES));
    let window = lines(&contents[from..contents.len().min(from + SMALL_BYTES)]);
    let whole =
        if from > 0 && window.len() > 2 { &window[1..window.len() - 1] } else { &window[..] };
    let start = random.usize(..=whole.len());
    let count = random.choice([1, 3, 10, usize::MAX]).unwrap_or(1).min(whole.len() - start);
    let head = lines(&contents[..contents.len().min(SMALL_BYTES)]).first().copied();
    let tail = lines(&contents[contents.len().saturating_sub(SMALL_BYTES)..]).last().copied();
    let [head, tail] = [head, tail].map(|line| line.filter(|_| random.bool()).unwrap_or_default());
    [head, &whole[start..start + count].concat(), tail].concat()
}
