#!/bin/bash
# Writes the outputs, the job summary, the annotations and the comment.
set -euo pipefail
shopt -s nullglob

if [[ "$COMMAND" == comment ]]; then
  # A fork chooses how many folders there are, and each becomes a comment.
  remaining=10
  for folder in "$DOWNLOADS"/*/; do
    if [[ $((remaining -= 1)) -lt 0 ]]; then
      echo "::warning title=step-engineer::Only the first ten results were posted."
      break
    fi
    cargo-step-engineer comment --name="$(basename "$folder")" -- "$folder"
  done
  exit
fi

# Bad usage leaves no result. The log has the reason, and the last step fails.
if [[ ! -f "$RESULTS/result.json" ]]; then exit 0; fi

cargo-step-engineer comment --to=outputs,summary,annotations -- "$RESULTS"

if [[ "$COMMENT" == true && -z "$SHARD" && (-n "$PR" || "$GITHUB_EVENT_NAME" == pull_request) ]]; then
  # The summary is written, so there is nothing to fall back to. An outage must not fail the gate.
  env -u GITHUB_STEP_SUMMARY \
    cargo-step-engineer comment --name="$(basename "$RESULTS")" ${PR:+"--pr=$PR"} -- "$RESULTS" ||
    echo "::warning title=step-engineer::The comment could not be posted. The job summary has the report."
fi
