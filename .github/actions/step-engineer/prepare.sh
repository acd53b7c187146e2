#!/bin/bash
# Checks the inputs, and chooses the folders, names and cache keys of the later steps.
# These scripts must run on Bash 3.2, which macOS runners have.
set -euo pipefail

refuse() {
  echo "::error title=step-engineer::$1"
  exit 2
}

digest() {
  git hash-object --stdin | cut -c1-16
}

case "$COMMAND" in
  check | optimize | verify)
    case "$GITHUB_EVENT_NAME" in
      pull_request_target | workflow_run)
        refuse "$GITHUB_EVENT_NAME has secrets even for a fork, so no project code may run in it. Use pull_request."
        ;;
    esac
    ;;
  merge | comment) ;;
  *) refuse "The command must be check, optimize, verify, merge or comment." ;;
esac

shard_pattern='^[0-9]+/[0-9]+$'
if [[ -n "$SHARD" && ! ("$COMMAND" == check && "$SHARD" =~ $shard_pattern) ]]; then
  refuse "A shard is K/N, such as 1/4, and only check takes one."
fi

name=${NAME:-${COMMAND/merge/check}${JOB:+-$JOB}}
name=$(printf %s "$name" | LC_ALL=C tr -c 'A-Za-z0-9_-' _)
if [[ -n "$SHARD" ]]; then
  # The dot keeps the shards of `a` apart from those of `a-b`.
  folder="$name.${SHARD/\//-of-}"
  artifact="shard-$folder"
else
  folder=$name
  artifact="step-engineer-$name"
fi

# The runner fetches the whole repository of an action, so the tool's source may lie around this file.
source=$(cd "$GITHUB_ACTION_PATH/../../.." && pwd)
if [[ -n "$INSTALL" ]]; then
  version=$INSTALL
elif [[ -f "$source/src/bin/cargo-step-engineer/main.rs" ]]; then
  version=$(cd "$source" && find -L Cargo.toml Cargo.lock src templates .github/actions -type f |
    LC_ALL=C sort | git hash-object --no-filters --stdin-paths)
else
  refuse "This copy of the action has no tool to build. Set 'install', or use the action from the tool's repository: cargo step-engineer init --github --force --action OWNER/REPO@REF"
fi

root="$RUNNER_TEMP/step-engineer"
mkdir -p "$root"
scratch=$(mktemp -d "$root/run.XXXXXX")
echo "$root/tool/bin" >>"$GITHUB_PATH"
{
  echo "source=$source"
  echo "tool=$root/tool"
  echo "tool-key=step-engineer-tool-$RUNNER_OS-$RUNNER_ARCH-$(echo "${ImageOS:-} $version" | digest)"
  echo "artifact=$artifact"
  echo "shards=shard-$name.*"
  echo "downloads=$scratch/downloads"
  # An artifact holds one named folder, so that any number of them can be unpacked side by side.
  echo "upload=$scratch/upload"
  echo "results=$scratch/upload/$folder"
  if [[ "$COMMAND" != merge && "$COMMAND" != comment ]]; then
    echo "builds=$root/builds"
    echo "builds-key=step-engineer-builds-$name-$({ echo "$version" && rustc -vV; } | digest)"
  fi
} >>"$GITHUB_OUTPUT"
