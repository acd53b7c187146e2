//! Several attempts under one budget.

use std::sync::Barrier;

use step_engineer::record::StopReason;

use super::budget::greedy;
use super::scripted_lab::{LIB, ScriptedLab, propose, source};
use crate::provider::scripted::{ScriptedServer, Turn};

#[test]
fn attempts_wait_on_the_model_together_and_share_the_best() {
    let mut lab = ScriptedLab::new();
    lab.attempts = 3;
    // No first request is answered until all three are in flight.
    let all_asking = Barrier::new(3);
    let server = ScriptedServer::answering(move |request| {
        let [_, opening] = request.texts()[..] else { return Turn::finish() };
        all_asking.wait();
        propose(if opening.contains("attempt 2 of 3") { 40 } else { 80 })
    });
    let outcome = lab.talk_to(&server).unwrap();
    assert_eq!(outcome.best.unwrap().edits[LIB], source(40).as_bytes());
    assert_eq!((outcome.usage.model_turns, lab.evaluated().len()), (6, 2));
}

#[test]
fn requests_in_flight_cannot_pass_the_cost_cap_together() {
    let mut lab = ScriptedLab::new();
    (lab.attempts, lab.job.budget.max_estimated_cost_usd) = (4, 0.12);
    let outcome = lab.talk_to(&ScriptedServer::answering(greedy)).unwrap();
    assert_eq!(outcome.stop_reason, StopReason::CostBudget);
    assert!((0.11..=0.12).contains(&outcome.usage.estimated_cost_usd.unwrap()));
}

#[test]
fn a_broken_lab_ends_every_attempt_with_its_own_error() {
    let mut lab = ScriptedLab::new();
    lab.attempts = 2;
    let server = ScriptedServer::answering(|request| match request.texts()[1].contains("2 of 2") {
        true => Turn::write_and_evaluate(LIB, "// BREAK_THE_LAB"),
        false => Turn::Stall(Vec::new()),
    });
    assert_eq!(lab.talk_to(&server).unwrap_err().to_string(), "the disk is full");
}
