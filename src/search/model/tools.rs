//! Runs the model's tool calls. There is no shell among them.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{browse, hot_spots, prompts};
use crate::failure::Fault;
use crate::job::Gate;
use crate::provider::ToolCall;
use crate::record::{Evaluation, EventKind, StopReason, Verdict};
use crate::search::draft::{Draft, Objection, Replacement};
use crate::search::feedback;
use crate::search::{Halt, Inquiry, Profile, Session, Shelf};
use crate::text::shorten;

/// The longest summary, question or answer.
const MAX_PROSE_BYTES: usize = 8192;

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case", deny_unknown_fields)]
enum Tool {
    ListFiles { prefix: Option<String> },
    ReadFile { path: String, start_line: Option<usize>, max_lines: Option<usize> },
    Search { pattern: String, prefix: Option<String> },
    EditFile { path: String, edits: Vec<Replacement>, evaluate: Option<String> },
    WriteFile { path: String, content: String },
    Profile { benchmark: Option<String> },
    EvaluateCandidate { idea: Option<String> },
    Compile {},
    RunTest { path: String, source: String },
    Measure { benchmark: String },
    Assembly { function: String },
    RestoreBest { trade_off: Option<bool> },
    AskOperator { question: String },
    Finish { summary: Option<String> },
}

/// `T` is an enum of tools, tagged by `name` with its `arguments` as content.
pub(super) fn parse<T: DeserializeOwned>(call: &ToolCall) -> Result<T, Objection> {
    let arguments = call
        .parse_arguments()
        .map_err(|error| format!("the arguments are not a JSON object: {error}"))?;
    serde_json::from_value(json!({ "name": call.name, "arguments": arguments }))
        .map_err(|error| shorten(&format!("bad call: {error}"), 400))
}

impl Tool {
    /// What the call is about, for the event log.
    fn subject(&self) -> &str {
        match self {
            Self::ReadFile { path, .. }
            | Self::EditFile { path, .. }
            | Self::WriteFile { path, .. } => path,
            Self::Search { pattern, .. } => pattern,
            Self::Measure { benchmark } => benchmark,
            Self::Assembly { function } => function,
            _ => "",
        }
    }

    fn read(self, shelf: &dyn Shelf) -> Answer {
        match self {
            Self::ListFiles { prefix } => Ok(browse::list(shelf, &prefix.unwrap_or_default(), 400)),
            Self::ReadFile { path, start_line, max_lines } => {
                browse::read(shelf, &path, start_line, max_lines)
            }
            Self::Search { pattern, prefix } => {
                browse::search(shelf, &pattern, &prefix.unwrap_or_default())
            }
            _ => Err("that tool does more than read".to_owned()),
        }
    }
}

/// Answers a call of one of the tools that only look at files.
pub(super) fn read(shelf: &dyn Shelf, call: &ToolCall) -> Answer {
    parse::<Tool>(call)?.read(shelf)
}

pub(super) fn is_well_formed(call: &ToolCall) -> bool {
    parse::<Tool>(call).is_ok()
}

/// What a tool answers. Either way the dialogue goes on.
type Answer = Result<String, Objection>;

pub(super) struct Toolbox<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub draft: Draft<'a>,
    /// Those of the first request, and the files that they describe.
    pub profiles: Vec<Profile>,
    opening_draft: Draft<'a>,
    /// An edit in this reply was refused, so the draft is not what the model takes it for.
    edit_failed: bool,
}

impl<'s, 'a> Toolbox<'s, 'a> {
    pub fn new(session: &'s mut Session<'a>) -> Self {
        let draft = Draft::new(session.shared, session.start.clone());
        let opening_draft = Draft::new(session.shared, session.start.clone());
        Self { session, draft, profiles: Vec::new(), opening_draft, edit_failed: false }
    }

    /// The request's `tools`.
    pub fn definitions(&self) -> Value {
        let functions: Vec<Value> =
            serde_json::from_str(prompts::TOOLS).expect("tools.json should be a JSON array");
        let may_ask = self.session.operator_for(Gate::Questions).is_some();
        functions
            .into_iter()
            .filter(|function| may_ask || function["name"] != "ask_operator")
            .map(|function| json!({ "type": "function", "function": function }))
            .collect()
    }

    /// Runs the calls of one reply in order. A limit, or `finish`, drops the rest of them.
    pub fn run(&mut self, calls: &[ToolCall]) -> Result<Vec<String>, Halt> {
        self.edit_failed = false;
        calls.iter().map(|call| self.run_one(call)).collect()
    }

    fn run_one(&mut self, call: &ToolCall) -> Result<String, Halt> {
        self.session.check_time()?;
        self.session.shared.ledger.account.count_tool_call()?;
        let tool = parse::<Tool>(call);
        let subject = tool.as_ref().map_or("", Tool::subject).to_owned();
        let answer = match tool {
            Ok(tool) => self.dispatch(tool),
            Err(objection) => {
                self.edit_failed |= ["edit_file", "write_file"].contains(&call.name.as_str());
                Ok(Err(objection))
            }
        };
        if matches!(answer, Ok(Err(_))) {
            self.session.search().lab.require_sound()?;
        }
        let (ok, detail) = match &answer {
            Ok(Err(objection)) => (false, objection.lines().next().unwrap_or_default()),
            Ok(Ok(_)) | Err(Halt::Stop(_)) => (true, subject.as_str()),
            Err(Halt::Error(_)) => (false, subject.as_str()),
        };
        let (name, detail) = (shorten(&call.name, 64), shorten(detail, 200));
        self.session.search().events.emit(EventKind::ToolCalled { name, ok, detail });
        Ok(answer?.unwrap_or_else(|objection| format!("error: {objection}")))
    }

    fn dispatch(&mut self, tool: Tool) -> Result<Answer, Halt> {
        let draft = &mut self.draft;
        Ok(match tool {
            Tool::ListFiles { .. } | Tool::ReadFile { .. } | Tool::Search { .. } => {
                tool.read(draft)
            }
            Tool::EditFile { path, edits, evaluate } => {
                let outcome = draft.replace(&path, &edits);
                match (self.edited(&path, outcome), evaluate) {
                    (Ok(done), Some(idea)) if !idea.is_empty() => self
                        .evaluate(&idea)?
                        .map(|verdict| format!("{done}\n{verdict}"))
                        .or_else(|why| Ok(format!("{done}\nThe evaluation was {why}"))),
                    (answer, _) => answer,
                }
            }
            Tool::WriteFile { path, content } => {
                let outcome = draft.write(&path, &content);
                self.edited(&path, outcome)
            }
            Tool::Profile { benchmark } => {
                let benchmark = benchmark.filter(|id| !id.is_empty());
                let profiles = self.session.profiles(&draft.edits, benchmark.as_deref())?;
                profiles.map(|profiles| self.describe(&profiles))
            }
            Tool::Compile {} => self.inquire(Inquiry::Compile)?,
            Tool::RunTest { path, source } => match draft.require_editable(&path) {
                Ok(path) => self.inquire(Inquiry::Test { path, source: &source })?,
                Err(why) => Err(why),
            },
            Tool::Measure { benchmark } => {
                self.inquire(Inquiry::Measure { benchmark: &benchmark })?
            }
            Tool::Assembly { function } => {
                self.inquire(Inquiry::Assembly { function: &function })?
            }
            Tool::EvaluateCandidate { idea } => self.evaluate(&idea.unwrap_or_default())?,
            Tool::RestoreBest { trade_off } => {
                let shared = self.session.shared;
                let (best, other) = (shared.best(), shared.trade_off());
                let saved = if trade_off == Some(true) { other.or(best) } else { best.or(other) };
                draft.edits = saved.map(|saved| saved.edits).unwrap_or_default();
                Ok(match draft.edits.is_empty() {
                    true => "No best is saved yet, so the files are the original ones.".to_owned(),
                    false => {
                        format!("The files are the saved best:\n{}", shorten(&draft.diff(), 8192))
                    }
                })
            }
            Tool::AskOperator { question } => self.ask(&shorten(&question, MAX_PROSE_BYTES))?,
            Tool::Finish { .. } if self.edit_failed => Err(SKIPPED.to_owned()),
            Tool::Finish { summary } => {
                self.session.summary = summary.map(|summary| shorten(&summary, MAX_PROSE_BYTES));
                return Err(StopReason::ModelFinished.into());
            }
        })
    }

    fn edited(&mut self, path: &str, outcome: Result<(), Objection>) -> Answer {
        self.edit_failed |= outcome.is_err();
        outcome.map(|()| format!("Changed {path}."))
    }

    fn evaluate(&mut self, idea: &str) -> Result<Answer, Halt> {
        if self.edit_failed {
            return Ok(Err(SKIPPED.to_owned()));
        }
        if self.draft.edits.is_empty() {
            return Ok(
                Ok("unchanged: the files are the original ones, so nothing ran.".to_owned()),
            );
        }
        let trial = self.session.try_candidate(&self.draft.edits, idea)?;
        let best = self.session.shared.best();
        let text = feedback::trial(&trial, best.as_ref().map(|best| &best.evaluation));
        Ok(Ok(if trial.became_best { text + &self.next_spots(&trial.evaluation) } else { text }))
    }

    /// The hottest functions of the benchmarks that `best` leaves as they were.
    fn next_spots(&self, best: &Evaluation) -> String {
        let is_won = |profile: &&Profile| {
            let mut wins = best.benchmarks.iter().filter(|it| it.verdict == Verdict::Improved);
            wins.any(|it| it.label(&best.benchmarks) == profile.benchmark)
        };
        let spots =
            hot_spots::rank(&self.opening_draft, self.profiles.iter().filter(|it| !is_won(it)));
        let names =
            Vec::from_iter(spots.iter().take(4).map(|it| format!("{} ({})", it.name, it.path)));
        if names.is_empty() {
            return " Call profile to see what is hot now.".to_owned();
        }
        format!(
            " Go on with the benchmarks that have not gained. Their hot spots: {}.",
            names.join(", ")
        )
    }

    fn inquire(&self, inquiry: Inquiry) -> Result<Answer, Halt> {
        if self.edit_failed {
            return Ok(Err(SKIPPED.to_owned()));
        }
        let (lab, deadline) = (self.session.search().lab, self.session.deadline());
        let answer = Fault::tolerate(lab.inquire(&self.draft.edits, inquiry, deadline))?;
        Ok(answer.map_err(|why| shorten(&why, MAX_PROSE_BYTES)))
    }

    fn ask(&self, question: &str) -> Result<Answer, Halt> {
        let Some(operator) = self.session.operator_for(Gate::Questions) else {
            return Ok(Err("nobody takes questions in this run".to_owned()));
        };
        let answer = self.session.shared.ledger.off_the_clock(|| operator.ask(question))?;
        Ok(Ok(shorten(&answer, MAX_PROSE_BYTES)))
    }

    /// The more there are, the less is said of each.
    pub fn describe(&self, profiles: &[Profile]) -> String {
        let rows = (2 * feedback::MAX_ROWS / profiles.len().max(2)).max(2);
        let shown = profiles.iter().take(2 * feedback::MAX_ROWS);
        shown.map(|profile| hot_spots::describe(&self.draft, profile, rows)).collect()
    }
}

const SKIPPED: &str = "skipped, because an earlier edit in this reply failed";
