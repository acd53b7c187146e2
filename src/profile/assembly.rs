//! Shows the machine code of one function, as the benchmarks have it.

use object::{Object, ObjectSymbol, SymbolKind};

use crate::checkout::{Access, Checkout, Executable, Setup, Step};
use crate::evaluate::Suite;
use crate::failure::Fault;
use crate::text::shorten;

const MAX_BYTES: usize = 12 << 10;

/// `function` is a name, or the end of a path. The project's fault says why there is none.
pub fn assembly(setup: &Setup, checkout: &Checkout, function: &str) -> Result<String, Fault> {
    let objdump = which::which("objdump")
        .map_err(|_| Fault::Project("objdump is not installed".to_owned()))?;
    let suite = Suite::build(setup, checkout, &setup.job.benchmark)?;
    let targets = checkout.cargo()?.own_packages().flat_map(|package| &package.targets);
    let crates = Vec::from_iter(targets.map(|it| format!("{}::", it.name.replace('-', "_"))));
    let executables = suite.programs.iter().filter_map(|program| program.executable.as_ref());
    let found = executables.filter_map(|it| Some((it, largest_symbol(it, function, &crates)?)));
    let Some((executable, (name, start, end))) = found.max_by_key(|(_, it)| it.2 - it.1) else {
        return Err(Fault::Project(format!(
            "no benchmark has a symbol for `{function}`, so it was inlined; name its caller, or mark it `#[inline(never)]` for now"
        )));
    };
    let range = [format!("--start-address={start}"), format!("--stop-address={end}")];
    let mut step = Step::new([objdump, executable.original()], Access::Run);
    step.argv.extend(["-d", "-C", "--no-show-raw-insn", &range[0], &range[1]].map(Into::into));
    step.read.push(executable.folder().to_owned());
    let finished = checkout.run(&step)?;
    if !finished.succeeded() {
        return Err(Fault::Project(format!("objdump {}", finished.ending)));
    }
    let instructions =
        finished.stdout.lines().filter(|line| line.contains(":\t") || line.contains(": "));
    // A jump within the function repeats its long name.
    let brief = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace()).join(" ");
        words
            .split_once(" <")
            .filter(|(_, to)| to.contains("+0x"))
            .map_or(words.clone(), |it| it.0.into())
    };
    let text = Vec::from_iter(instructions.skip(1).map(brief)).join("\n");
    Ok(format!("{name}, {} bytes\n<output>\n{}\n</output>", end - start, shorten(&text, MAX_BYTES)))
}

/// Its name, start and end. Mach-O gives no sizes, so a symbol ends where the next begins.
fn largest_symbol(
    executable: &Executable,
    function: &str,
    crates: &[String],
) -> Option<(String, u64, u64)> {
    let file = object::File::parse(executable.bytes()).ok()?;
    let code = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let mut symbols = Vec::from_iter(code.filter_map(|it| Some((it.address(), it.name().ok()?))));
    symbols.sort_unstable();
    let suffix = format!("::{function}");
    let named = symbols.windows(2).filter_map(|pair| {
        let name = format!("{:#}", rustc_demangle::demangle(pair[0].1));
        let is_wanted = name == function || name.replace('>', "").ends_with(&suffix);
        is_wanted.then_some((name, pair[0].0, pair[1].0))
    });
    // Another crate may have a function of the same name.
    let is_own = |name: &str| {
        name.split(['<', ' ']).any(|path| crates.iter().any(|it| path.starts_with(it)))
    };
    named
        .filter(|(name, ..)| function.contains("::") || is_own(name))
        .max_by_key(|(_, start, end)| end - start)
}
