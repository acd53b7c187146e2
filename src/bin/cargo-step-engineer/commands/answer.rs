//! `answer`.

use anyhow::Result;
use step_engineer::failure::Failure;
use step_engineer::record::{Answer, Exit, Prompt, PromptKind, ReviewDecision, StallDecision};
use step_engineer::refusal::Cause;
use step_engineer::request::Request;
use step_engineer::run::{self, Continuation, Delivery};
use step_engineer::text::plain;

use crate::cli::{Global, ModelArgs};
use crate::signals::cancel_on_signal;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer answer latest                      Show what the run asks
  cargo step-engineer answer latest accept               Accept the patch under review
  cargo step-engineer answer latest --text 'UTF-8 only'  Answer the model's question")]
pub struct Args {
    /// A run's id, or `latest`
    run: String,
    /// For a review, accept or reject. For a stalled search, extend, continue or abandon
    decision: Option<Decision>,
    /// The answer to a question, or the reason for a decision
    #[arg(long)]
    text: Option<String>,
    /// Answer only if this prompt is the pending one
    #[arg(long, value_name = "ID")]
    prompt: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Decision {
    Accept,
    Reject,
    Extend,
    Continue,
    Abandon,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let store = global.store()?;
    let id = store.resolve(&args.run)?;
    let prompt = store.load(&id)?.waiting;
    let prompt =
        prompt.ok_or_else(|| Failure::usage(format!("run {id} does not wait for an answer")))?;
    let Some(answer) = answer(args.decision, args.text) else {
        if terminal.json {
            terminal.print_json(&prompt);
        } else {
            terminal.print(&format!("{}\n{}", plain(&prompt.message), help(&prompt)));
        }
        return Ok(Exit::Success);
    };
    if answer.kind() != prompt.kind {
        return Err(Failure::usage(format!("run {id} asks something else\n{}", help(&prompt))));
    }
    let prompt_id = args.prompt.unwrap_or(prompt.id);
    let delivery = run::deliver(&store, &id, &prompt_id, &answer, Box::new(|_| {}));
    if delivery.map_err(Cause::into_failure)? == Delivery::Taken {
        terminal.status("Answered", &format!("{prompt_id} of run {id}"));
        return Ok(Exit::Success);
    }
    // The run's process is gone, so its search goes on in this one.
    let (cancel, observer) = (cancel_on_signal()?, terminal.clone());
    let with_flags = |stored: Request| Request {
        provider: args.model.options(global),
        offline: global.offline || stored.offline,
        out: global.out.clone(),
        ..stored
    };
    let run = Continuation::after_pause(&store, &id, answer)
        .and_then(|plan| plan.start(with_flags, Box::new(move |event| observer.event(event))))
        .map_err(Cause::into_failure)?;
    let result = run.execute(&cancel, None)?;
    terminal.result(&result, &store.folder().join(id));
    Ok(result.exit)
}

fn answer(decision: Option<Decision>, text: Option<String>) -> Option<Answer> {
    let review = |decision| Answer::Review { decision, text: text.clone() };
    let stall = |decision| Answer::Stall { decision, reason: text.clone() };
    Some(match decision {
        None => Answer::Question { text: text? },
        Some(Decision::Accept) => review(ReviewDecision::Accept),
        Some(Decision::Reject) => review(ReviewDecision::Reject),
        Some(Decision::Extend) => stall(StallDecision::Extend),
        Some(Decision::Continue) => stall(StallDecision::Continue),
        Some(Decision::Abandon) => stall(StallDecision::Abandon),
    })
}

fn help(prompt: &Prompt) -> &'static str {
    match prompt.kind {
        PromptKind::Question => "help: answer with `--text`",
        PromptKind::Review => "help: answer with `accept` or `reject`",
        PromptKind::Stall => "help: answer with `extend`, `continue` or `abandon`",
    }
}
