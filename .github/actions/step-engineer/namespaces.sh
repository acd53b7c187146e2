#!/bin/bash
# Ubuntu 24.04 refuses user namespaces, and without them tests get no loopback, /tmp or terminal.
set -euo pipefail

setting=kernel.apparmor_restrict_unprivileged_userns
if [[ "$(sysctl -n "$setting" 2>/dev/null)" != 1 ]]; then
  exit 0
fi
# The setting outlasts the job, so it is changed only on a machine that does not.
if [[ "${RUNNER_ENVIRONMENT:-}" == github-hosted ]] && sudo -n sysctl -q -w "$setting=0"; then
  exit 0
fi
echo "::notice title=step-engineer::This runner restricts user namespaces, so tests may get no loopback, /tmp or terminal. Its owner can run: sudo sysctl $setting=0"
