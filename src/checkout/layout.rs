//! Links one program again and again, so that its functions land at other addresses.
//!
//! Where a hot loop lands in memory can change its time by tens of percent, and any edit moves it.
//! One executable for each side would measure that accident. So each side is timed in many random
//! layouts, as in Curtsinger and Berger's Stabilizer (ASPLOS 2013), though we only link again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, anyhow};
use fs_err as fs;
use object::write::{StandardSection, Symbol, SymbolSection};
use object::{Object, ObjectSymbol, SymbolFlags, SymbolKind, SymbolScope};
use tempfile::TempDir;

use super::{Access, Checkout, Step};
use crate::cargo::executable::{code_identity, map};
use crate::failure::Fault;

/// Function alignment on x86-64. Four such steps span a cache line.
const STEP_BYTES: usize = 16;
const STEPS: usize = 4;
/// As long as the name of a layout, since the path is on the stack.
const ORIGINAL: &str = "cargos-layout";
const PADDING_SYMBOL: &str = "step_engineer_padding";

/// How the linker is told to put functions in another order.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shuffle {
    Lld,
    Mold,
    Apple,
    /// GNU ld has no way, so the padding alone moves the code.
    None,
}

/// A copy of a program that cargo built. It lies where project code cannot write, and so do its layouts.
pub struct Executable {
    folder: TempDir,
    bytes: memmap2::Mmap,
    /// The link command, without its output.
    link: Option<Step>,
    /// The way that gives other layouts, if any does. It is found by trying.
    shuffle: OnceLock<Option<Shuffle>>,
}

/// The layouts of an executable that one seed draws. Those that exist already are used again.
pub struct Layouts<'a> {
    executable: &'a Executable,
    checkout: &'a Checkout,
    link: &'a Step,
    shuffle: Shuffle,
    seed: u32,
}

impl Executable {
    /// Copies the program at `path` into `parent`. `link_file` is what `rustc --print link-args` wrote.
    pub fn new(path: &Path, link_file: Option<&Path>, parent: &Path) -> Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        let original = folder.path().join(ORIGINAL);
        reflink_copy::reflink_or_copy(path, &original).with_context(|| {
            format!("could not copy {} to {}", path.display(), parent.display())
        })?;
        Ok(Self {
            folder,
            bytes: map(&original)?,
            link: link_file.and_then(|file| link_step(&fs::read_to_string(file).ok()?)),
            shuffle: OnceLock::new(),
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The link command, without its output.
    pub fn link(&self) -> Option<&Step> {
        self.link.as_ref()
    }

    /// Holds the original and every layout.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The program as cargo linked it.
    pub fn original(&self) -> PathBuf {
        self.folder().join(ORIGINAL)
    }

    /// `None` if linking again gives no other layouts. Those of other seeds are removed.
    pub fn layouts<'a>(&'a self, checkout: &'a Checkout, seed: u32) -> Result<Option<Layouts<'a>>> {
        let Some(link) = &self.link else { return Ok(None) };
        let drawn_with = |shuffle| Layouts { executable: self, checkout, link, shuffle, seed };
        if let Some(known) = self.shuffle.get() {
            self.remove_layouts(|name| !name.starts_with(&format!("{seed:08x}")))?;
            return Ok(known.map(drawn_with));
        }
        let choices: &[_] = if cfg!(target_os = "macos") {
            &[Shuffle::Apple, Shuffle::None]
        } else {
            &[Shuffle::Lld, Shuffle::Mold, Shuffle::None]
        };
        let mut working = None;
        for &shuffle in choices {
            self.remove_layouts(|_| true)?;
            if drawn_with(shuffle).differ()? {
                working = Some(shuffle);
                break;
            }
        }
        Ok(self.shuffle.get_or_init(|| working).map(drawn_with))
    }

    fn remove_layouts(&self, is_unwanted: impl Fn(&str) -> bool) -> Result<()> {
        for entry in fs::read_dir(self.folder())? {
            let entry = entry?;
            if entry.file_name() != ORIGINAL && is_unwanted(&entry.file_name().to_string_lossy()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Layouts<'_> {
    /// How many layouts are kept for the next benchmark. Further ones would take too much of the disk.
    fn capacity(&self) -> usize {
        ((1 << 30) / self.executable.bytes.len().max(1)).max(STEPS)
    }

    pub fn path(&self, number: usize) -> PathBuf {
        self.executable.folder().join(format!("{:08x}-{number:04}", self.seed))
    }

    /// Makes sure that these layouts exist. Earlier ones may be removed, and are then linked again if wanted.
    pub fn prepare(&self, numbers: &[usize]) -> Result<()> {
        let number_of = |name: &str| name.split_once('-')?.1.parse::<usize>().ok();
        self.executable.remove_layouts(|name| {
            number_of(name)
                .is_some_and(|number| number >= self.capacity() && !numbers.contains(&number))
        })?;
        self.link_missing(numbers).map_err(|fault| {
            fault.or_error(|why| anyhow!("could not link a benchmark again: the linker {why}"))
        })
    }

    /// Whether the first layouts link, and hold different code.
    fn differ(&self) -> Result<bool> {
        if let Err(complaint) = Fault::tolerate(self.link_missing(&Vec::from_iter(0..STEPS)))? {
            tracing::debug!(shuffle = ?self.shuffle, complaint, "could not link again");
            return Ok(false);
        }
        let code = |number| Ok(code_identity(&map(&self.path(number))?));
        Ok((0..STEPS).map(code).collect::<Result<BTreeSet<_>>>()?.len() == STEPS)
    }

    fn link_missing(&self, numbers: &[usize]) -> Result<(), Fault> {
        let missing =
            Vec::from_iter(numbers.iter().copied().filter(|number| !self.path(*number).exists()));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = missing.len().min(cores).min(8);
        let missing = Mutex::new(missing);
        let next = || missing.lock().expect("no holder panics").pop();
        let work = || std::iter::from_fn(next).try_for_each(|number| self.link_one(number));
        self.checkout.dir.reset_scratch()?;
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().expect("linking does not panic"))
        })
    }

    fn link_one(&self, number: usize) -> Result<(), Fault> {
        // A link that a deadline cuts short must leave nothing under the layout's name.
        let partial = self.path(number).with_extension("part");
        let finished =
            self.checkout.run_beside_others(&self.step_for(number, &partial)?, &|_| {})?;
        if !finished.succeeded() {
            return Err(Fault::Project(finished.account()));
        }
        Ok(fs::rename(partial, self.path(number))?)
    }

    fn step_for(&self, number: usize, output: &Path) -> Result<Step> {
        let mut random =
            fastrand::Rng::with_seed(u64::from(self.seed) << 32 | (number / STEPS) as u64);
        let program = object::File::parse(self.executable.bytes())?;
        let padding = output.with_extension("o");
        let padding_bytes = (random.usize(1..256) + number % STEPS) * STEP_BYTES;
        fs::write(&padding, padding_object(&program, padding_bytes)?)?;
        let symbol = if cfg!(target_os = "macos") {
            format!("_{PADDING_SYMBOL}")
        } else {
            PADDING_SYMBOL.to_owned()
        };
        let seed = random.u32(1..1 << 31);
        let shuffle = match self.shuffle {
            // The padding's section is plain `.text`, so it stays first.
            Shuffle::Lld => vec![
                format!("--shuffle-sections=.text.*={seed}"),
                format!("--shuffle-sections=.rodata.*={seed}"),
                "--threads=1".to_owned(),
            ],
            Shuffle::Mold => vec![format!("--shuffle-sections={seed}")],
            Shuffle::Apple => {
                let functions = program
                    .symbols()
                    .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
                let mut names: Vec<&str> =
                    functions.filter_map(|symbol| symbol.name().ok()).collect();
                random.shuffle(&mut names);
                let order = output.with_extension("order");
                fs::write(&order, format!("{symbol}\n{}\n", names.join("\n")))?;
                vec!["-order_file".to_owned(), order.to_string_lossy().into_owned()]
            }
            Shuffle::None => Vec::new(),
        };
        let mut step = self.link.clone();
        step.argv.insert(1, padding.into());
        // Debug information is not loaded, and copying it would be most of the work.
        for word in ["-S".to_owned(), "-u".to_owned(), symbol].into_iter().chain(shuffle) {
            step.argv.extend(["-Xlinker".into(), word.into()]);
        }
        step.argv.extend(["-o".into(), output.into()]);
        step.write.push(self.executable.folder().to_owned());
        Ok(step)
    }
}

/// An object file with nothing but `bytes` of code that never runs.
fn padding_object(program: &object::File, bytes: usize) -> Result<Vec<u8>> {
    let mut object =
        object::write::Object::new(program.format(), program.architecture(), program.endianness());
    let text = object.section_id(StandardSection::Text);
    object.append_section_data(text, &vec![0; bytes], STEP_BYTES as u64);
    object.add_symbol(Symbol {
        name: PADDING_SYMBOL.into(),
        value: 0,
        size: bytes as u64,
        kind: SymbolKind::Text,
        scope: SymbolScope::Linkage,
        weak: false,
        section: SymbolSection::Section(text),
        flags: SymbolFlags::None,
    });
    if program.format() == object::BinaryFormat::Elf {
        // Without this note, GNU ld makes the stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), object::SectionKind::Other);
    } else {
        let mut version = object::write::MachOBuildVersion::default();
        version.platform = object::macho::PLATFORM_MACOS;
        object.set_macho_build_version(version);
    }
    Ok(object.write()?)
}

/// Reads a command as Rust's `Debug` prints it: `env -u A B="c" "program" "argument"`.
fn link_step(printed: &str) -> Option<Step> {
    let mut step = Step::new(Vec::<String>::new(), Access::Run);
    let word = regex::Regex::new(r#"(?:(\w+)=)?("(?:[^"\\]|\\.)*")"#).expect("a valid pattern");
    for found in word.captures_iter(printed) {
        let text = syn::parse_str::<syn::LitStr>(&found[2]).ok()?.value();
        if let Some(name) = found.get(1) {
            step.env.insert(name.as_str().to_owned(), text.into());
        } else {
            step.argv.push(text.into());
        }
    }
    let output =
        step.argv.iter().position(|word| word == "-o").filter(|at| at + 1 < step.argv.len())?;
    step.argv.drain(output..output + 2);
    Some(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_link_command_is_read_back() {
        let step = link_step(r#"env -u IPHONEOS LC_ALL="C" PATH="/a b:/c" "cc" "-Wl,x=\"é\"" "-o" "out" "\u{301}.o""#).unwrap();
        assert_eq!(step.argv, ["cc", "-Wl,x=\"é\"", "\u{301}.o"]);
        assert_eq!(step.env["PATH"], "/a b:/c");
    }
}
