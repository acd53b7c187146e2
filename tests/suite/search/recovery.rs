//! Replies that cannot be used, and histories that grow long.

use serde_json::json;
use step_engineer::record::StopReason;

use super::scripted_lab::{ScriptedLab, propose};
use crate::provider::scripted::Turn;

fn reply(name: &str, arguments: &str, finish_reason: &'static str) -> Turn {
    let calls = vec![(name.to_owned(), arguments.to_owned())];
    Turn::Reply { content: String::new(), calls, finish_reason }
}

#[test]
fn a_useless_reply_gets_two_nudges_and_a_useful_one_resets_them() {
    let all_reasoning =
        Turn::Reply { content: String::new(), calls: vec![], finish_reason: "length" };
    for (useless, nudge, reason) in [
        (Turn::text("I would use a map."), "Only tool calls", StopReason::NoToolCalls),
        (reply("edit_file", "{\"path\": ", "tool_calls"), "not a JSON", StopReason::NoToolCalls),
        (reply("read_file", "{}", "tool_calls"), "missing field `path`", StopReason::NoToolCalls),
        (reply("run shell", "{}", "tool_calls"), "`list_files`", StopReason::NoToolCalls),
        (reply("write_file", "{\"path\": \"sr", "length"), "output limit", StopReason::OutputLimit),
        (all_reasoning, "output limit", StopReason::OutputLimit),
    ] {
        let lab = ScriptedLab::new();
        let mut turns = vec![useless; 6];
        turns[2] = propose(80);
        let (outcome, requests) = lab.replay(turns);
        assert_eq!((outcome.stop_reason, requests.len()), (reason, 6));
        assert_eq!(lab.saved(), [80.0]);
        assert!(requests[1].feedback().contains(nudge), "{}", requests[1].feedback());
        let effort = if reason == StopReason::OutputLimit { "low" } else { "medium" };
        assert_eq!(requests[1].body["reasoning_effort"], effort);
        for call in requests[1].body["messages"][2]["tool_calls"].as_array().into_iter().flatten() {
            assert_eq!(call["function"]["arguments"], "{}");
            assert!(!call["function"]["name"].as_str().unwrap().contains(' '));
        }
    }
}

#[test]
fn a_filtered_reply_ends_the_search() {
    let (outcome, _) = ScriptedLab::new().replay([reply("finish", "{}", "content_filter")]);
    assert_eq!(outcome.stop_reason, StopReason::ProviderError);
}

#[test]
fn history_only_grows_and_reasoning_goes_back_to_the_model_alone() {
    let lab = ScriptedLab::new();
    let (outcome, requests) = lab.replay([propose(80), propose(70)]);
    for pair in requests.windows(2) {
        let [earlier, later] = [0, 1].map(|index| pair[index].body["messages"].as_array().unwrap());
        assert!(later.starts_with(earlier) && pair[0].body["tools"] == pair[1].body["tools"]);
    }
    assert_eq!(requests[1].body["messages"][2]["reasoning"], "SCRIPTED REASONING");
    assert!(!format!("{}{outcome:?}", lab.event_log()).contains("SCRIPTED REASONING"));
}

#[test]
fn a_long_history_gives_way_to_a_recap() {
    let lab = ScriptedLab::new().with_file("data.txt", &"forty kilobytes, all told\n".repeat(1700));
    let read = Turn::call("read_file", json!({ "path": "data.txt" }));
    let look = Turn::call("list_files", json!({}));
    let (_, requests) = lab.replay([propose(80)].into_iter().chain(vec![read; 4]).chain([look]));
    let (long, compacted) = (&requests[5], &requests[6]);
    assert!(long.bytes > 160_000 && compacted.bytes < 12_000);
    let opening = compacted.texts()[1];
    assert!(opening.starts_with(long.texts()[1]));
    assert!(
        opening.contains("improved: gain +1.") && opening.contains("+pub const COST: u32 = 80;")
    );
    let messages = compacted.body["messages"].as_array().unwrap();
    assert_eq!(messages.len(), 2, "no signed reasoning may follow an edited opening");
    assert!(opening.contains("# Answers to your latest reply\nsrc/lib.rs (editable)"));
}
