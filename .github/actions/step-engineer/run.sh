#!/bin/bash
# Runs the tool. Its exit code is kept for the last step, so that a failed gate is published too.
set -euo pipefail
shopt -s nullglob

refuse() {
  echo "::error title=step-engineer::$1"
  exit 2
}

arguments=("$COMMAND" --out "$RESULTS")

if [[ "$COMMAND" == check || "$COMMAND" == verify ]]; then
  if [[ -z "$BASE" ]]; then
    # The event's base.sha can be stale. The first parent is the base that was really merged.
    BASE='HEAD^1'
    if ! git rev-parse --quiet --verify "$BASE" >/dev/null; then
      refuse "The base commit is missing. Give actions/checkout 'fetch-depth: 2'."
    fi
    if [[ "$GITHUB_EVENT_NAME" == pull_request && "$(git rev-parse HEAD)" != "$GITHUB_SHA" ]]; then
      refuse "The checkout is not the merge commit. Remove 'ref' from actions/checkout, or set 'base'."
    fi
  fi
  arguments+=("--base=$BASE")
  if [[ -n "$SHARD" ]]; then arguments+=("--shard=$SHARD"); fi
fi

if [[ "$COMMAND" == merge ]]; then
  arguments+=(-- "$DOWNLOADS"/*)
else
  # The job comes first, since `args` may end in `--` and a command.
  if [[ "$JOB" == -* ]]; then refuse "The job must not begin with '-'."; fi
  if [[ -n "$JOB" ]]; then arguments+=("$JOB"); fi
  while read -r argument; do
    if [[ -n "$argument" ]]; then arguments+=("$argument"); fi
  done <<<"$ARGS"
fi

if [[ -z "$STEP_API_KEY" ]]; then unset STEP_API_KEY; fi

status=0
cargo-step-engineer "${arguments[@]}" || status=$?
echo "exit-code=$status" >>"$GITHUB_OUTPUT"
