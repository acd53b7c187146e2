name: step-engineer
description: Gates a pull request on its benchmarks, or searches for a faster patch, and posts the evidence.

inputs:
  command:
    description: >-
      `check` runs the gate, `optimize` searches for a patch, `verify` judges a speed-up, `merge` joins
      this run's shards, and `comment` posts the results of the run that triggered a `workflow_run`.
    default: check
  install:
    description: >-
      A shell command that puts cargo-step-engineer in $CARGO_INSTALL_ROOT/bin. The result is cached
      by the text of this command, so name an exact version or commit. Empty to build the tool from
      the repository that holds this action.
    default: ""
  job:
    description: A job's name or file. Empty for the project's default job.
    default: ""
  args:
    description: More arguments for `check`, `optimize` or `verify`, one on each line.
    default: ""
  base:
    description: The revision that `check` compares against. Empty for the first parent of the checkout.
    default: ""
  shard:
    description: K/N, to measure one part of the benchmarks. A shard posts no comment; `merge` does.
    default: ""
  name:
    description: >-
      Names the comment and the artifact. Give each use in a workflow its own, and give shards and
      their `merge` the same. Empty for a name made from the command and the job.
    default: ""
  working-directory:
    description: The project's folder.
    default: .
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  pr:
    description: The pull request to comment on. Empty for the one that started the workflow.
    default: ""
  github-token:
    description: Posts the comment. No step that runs the project's code gets it.
    default: ${{ github.token }}
  api-key:
    description: The model's key, for `optimize`.
    default: ""

outputs:
  verdict:
    description: improved, regressed, unchanged, inconclusive, mixed or rejected.
    value: ${{ steps.publish.outputs.verdict }}
  accepted:
    description: Whether `optimize` or `verify` accepted a patch, as `true` or `false`.
    value: ${{ steps.publish.outputs.accepted }}
  relative-improvement:
    description: The gain over all benchmarks, as a fraction. Positive is better.
    value: ${{ steps.publish.outputs.relative-improvement }}
  exit-code:
    description: The tool's exit code.
    value: ${{ steps.run.outputs.exit-code }}
  directory:
    description: The folder with result.json, the reports and accepted.patch.
    value: ${{ steps.prepare.outputs.results }}

runs:
  using: composite
  steps:
    - id: prepare
      name: Prepare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        INSTALL: ${{ inputs.install }}
        JOB: ${{ inputs.job }}
        NAME: ${{ inputs.name }}
        SHARD: ${{ inputs.shard }}
      run: bash "$GITHUB_ACTION_PATH/prepare.sh"

    - id: tool
      name: Restore the tool
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.prepare.outputs.tool }}
        key: ${{ steps.prepare.outputs.tool-key }}

    - name: Install the tool
      if: steps.tool.outputs.cache-hit != 'true'
      shell: bash
      # Outside the checkout, so that the project's toolchain and cargo settings do not apply.
      working-directory: ${{ runner.temp }}
      env:
        CARGO_INSTALL_ROOT: ${{ steps.prepare.outputs.tool }}
        INSTALL: ${{ inputs.install }}
        SOURCE: ${{ steps.prepare.outputs.source }}
      run: |
        if [[ -n "$INSTALL" ]]; then
          bash -euo pipefail -c "$INSTALL"
        else
          cargo install --locked --path "$SOURCE" --target-dir step-engineer/target
        fi
        "$CARGO_INSTALL_ROOT/bin/cargo-step-engineer" --version

    - name: Save the tool
      if: steps.tool.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.prepare.outputs.tool }}
        key: ${{ steps.prepare.outputs.tool-key }}

    - id: builds
      name: Restore the build cache
      if: steps.prepare.outputs.builds-key != ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.prepare.outputs.builds }}
        key: ${{ steps.prepare.outputs.builds-key }}-${{ hashFiles('**/Cargo.lock', '**/Cargo.toml') }}
        restore-keys: ${{ steps.prepare.outputs.builds-key }}-

    - name: Allow user namespaces
      if: steps.prepare.outputs.builds-key != ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/namespaces.sh"

    - name: Download the shards
      if: inputs.command == 'merge'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ steps.prepare.outputs.shards }}
        path: ${{ steps.prepare.outputs.downloads }}
        merge-multiple: true

    - name: Download the results
      if: inputs.command == 'comment'
      uses: actions/download-artifact@v8
      with:
        pattern: step-engineer-*
        path: ${{ steps.prepare.outputs.downloads }}
        merge-multiple: true
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.github-token }}

    - id: run
      name: Run
      if: inputs.command != 'comment'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        BASE: ${{ inputs.base }}
        COMMAND: ${{ inputs.command }}
        DOWNLOADS: ${{ steps.prepare.outputs.downloads }}
        JOB: ${{ inputs.job }}
        RESULTS: ${{ steps.prepare.outputs.results }}
        SHARD: ${{ inputs.shard }}
        STEP_API_KEY: ${{ inputs.api-key }}
        STEP_ENGINEER_CACHE_DIR: ${{ steps.prepare.outputs.builds }}
      run: bash "$GITHUB_ACTION_PATH/run.sh"

    - name: Upload the results
      if: inputs.command != 'comment'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.prepare.outputs.upload }}
        overwrite: true

    - id: publish
      name: Publish
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        COMMENT: ${{ inputs.comment }}
        DOWNLOADS: ${{ steps.prepare.outputs.downloads }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        PR: ${{ inputs.pr }}
        RESULTS: ${{ steps.prepare.outputs.results }}
        SHARD: ${{ inputs.shard }}
      run: bash "$GITHUB_ACTION_PATH/publish.sh"

    - name: Save the build cache
      if: steps.prepare.outputs.builds-key != '' && steps.builds.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.prepare.outputs.builds }}
        key: ${{ steps.builds.outputs.cache-primary-key }}

    - name: Pass or fail
      if: inputs.command != 'comment'
      shell: bash
      env:
        EXIT_CODE: ${{ steps.run.outputs.exit-code }}
      run: exit "$EXIT_CODE"
