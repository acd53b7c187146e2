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

# A bad flag leaves no result. The log has the reason, and the last step fails.
if [[ ! -f "$RESULTS/result.json" ]]; then exit 0; fi

arguments=(comment "$RESULTS" --name="$(basename "$RESULTS")" "--to=outputs,summary,annotations")
if [[ "$COMMENT" == true && -z "$SHARD" && (-n "$PR" || "$GITHUB_EVENT_NAME" == pull_request) ]]; then
  arguments+=(--to=comment ${PR:+"--pr=$PR"})
fi

# An outage at GitHub must not fail the gate.
cargo-step-engineer "${arguments[@]}" ||
  echo "::warning title=step-engineer::The result could not be posted. The artifact has the report."
