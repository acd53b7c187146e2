//! Waiting for an operator.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use step_engineer::failure::Failure;
use step_engineer::job::Gate;
use step_engineer::record::{Exit, StopReason};
use step_engineer::search::{Operator, StallDecision};

use super::scripted_lab::{ScriptedLab, propose};
use crate::provider::scripted::{ScriptedServer, Turn};

const THINKING_TIME: Duration = Duration::from_millis(300);

struct ScriptedOperator(Mutex<Vec<StallDecision>>);

impl Operator for ScriptedOperator {
    fn ask(&self, question: &str) -> Result<String> {
        std::thread::sleep(THINKING_TIME);
        Ok(format!("Yes to: {question}"))
    }

    fn stalled(&self) -> Result<StallDecision> {
        Ok(self.0.lock().unwrap().remove(0))
    }
}

fn lab_with(gates: &[Gate], decisions: &[StallDecision]) -> ScriptedLab {
    let mut lab = ScriptedLab::new();
    lab.job.gates = gates.to_vec();
    lab.job.budget.max_no_improvement = 1;
    lab.operator = Some(Box::new(ScriptedOperator(Mutex::new(decisions.to_vec()))));
    lab
}

#[test]
fn questions_need_their_gate_and_stop_the_clock() {
    for gates in [&[][..], &[Gate::Questions]] {
        let question = Turn::call("ask_operator", json!({ "question": "May order change?" }));
        let (outcome, requests) = lab_with(gates, &[]).replay([question]);
        let is_open = !gates.is_empty();
        assert_eq!(requests[0].body["tools"].to_string().contains("ask_operator"), is_open);
        assert_eq!(requests[1].feedback().contains("Yes to: May order change?"), is_open);
        assert_eq!(outcome.waited >= THINKING_TIME, is_open);
    }
}

#[test]
fn a_stall_can_be_extended_continued_or_abandoned() {
    let turns = || [110, 80, 120, 50].map(propose);
    let lab = lab_with(&[Gate::Stall], &[StallDecision::Extend, StallDecision::Continue]);
    assert_eq!(lab.replay(turns()).0.stop_reason, StopReason::NoImprovement);
    assert_eq!(lab.saved(), [80.0]);

    let lab = lab_with(&[Gate::Stall], &[StallDecision::Abandon]);
    let error = lab.talk_to(&ScriptedServer::start(turns())).unwrap_err();
    assert_eq!(Failure::exit_for(&error), Exit::Interrupted);

    assert_eq!(lab_with(&[], &[]).replay(turns()).1.len(), 1);
}
