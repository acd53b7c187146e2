//! Asks a model for probes, in a conversation that sees only the baseline.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::files::{Files, in_job};
use crate::behaviour::{Commission, ProbeWriter, Review};
use crate::checkout::Setup;
use crate::evaluate::Baseline;
use crate::provider::Client;
use crate::search::{Account, Errand, Line, Reception, Shelf, excerpt, render};

const SYSTEM: &str = include_str!("../../templates/prompts/probes-system.md");
const OPENING: &str = include_str!("../../templates/prompts/probes-opening.md");
const MAX_WANTED: usize = 12;
const MAX_SOURCE_BYTES: usize = 32 << 10;
/// What is shown of a file that only gives context.
const CONTEXT_BYTES: usize = 6 << 10;

pub struct ModelProbes<'a> {
    setup: Setup<'a>,
    files: Files<'a>,
    client: Client,
    account: &'a Account<'a>,
}

impl<'a> ModelProbes<'a> {
    pub fn new(baseline: &Baseline<'a>, client: Client, account: &'a Account<'a>) -> Result<Self> {
        Ok(Self {
            setup: baseline.setup,
            files: Files::new(baseline.setup, &baseline.checkout)?,
            client,
            account,
        })
    }

    /// The wanted functions, and then the manifest, the crate's root and any fuzz targets.
    fn sources(&self, Commission { library, wanted, .. }: &Commission) -> String {
        let functions = wanted.iter().take(MAX_WANTED).map(|function| {
            let lines = function.lines.first.saturating_sub(20)..function.lines.last;
            (Path::new(&function.lines.path).to_owned(), lines, MAX_SOURCE_BYTES)
        });
        let all = self.files.visible.iter().map(|path| self.setup.folder.join(path));
        let fuzzers = all.filter(|path| path.iter().any(|part| part == "fuzz_targets"));
        let context = ["Cargo.toml", "src/lib.rs"].map(|name| library.folder.join(name));
        let context =
            context.into_iter().chain(fuzzers).map(|it| (it, 0..usize::MAX, CONTEXT_BYTES));
        let mut shown = String::new();
        for (path, lines, most) in functions.chain(context) {
            let room = MAX_SOURCE_BYTES.saturating_sub(shown.len());
            if let Some(path) = in_job(&self.setup, path).filter(|_| room > 256)
                && let Ok(text) = self.files.text(&path)
            {
                shown += &excerpt(&path, &text, lines, room.min(most));
            }
        }
        shown
    }
}

impl ProbeWriter for ModelProbes<'_> {
    fn write(
        &self,
        commission: &Commission,
        review: &mut dyn FnMut(&str) -> Result<Review>,
    ) -> Result<()> {
        let wanted = commission.wanted.iter().take(MAX_WANTED).map(ToString::to_string);
        let context = json!({
            "package": commission.library.name,
            "features": commission.library.features,
            "wanted": Vec::from_iter(wanted),
            "sources": self.sources(commission),
        });
        let errand = Errand {
            line: Line { client: &self.client, account: self.account, cancel: self.setup.cancel },
            shelf: &self.files,
            system: SYSTEM,
            opening: render(OPENING, context)?,
            parts: &["source"],
            effort: self.setup.job.reasoning_effort,
            deadline: commission.deadline,
        };
        errand.run(&mut |submission| {
            let Review { account, is_complete } = review(&submission[0])?;
            Ok(if is_complete { Reception::Taken } else { Reception::Returned(account) })
        })
    }
}
