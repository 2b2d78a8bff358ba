# Sourced by .ci/run: curl, for the processes in tests/live. The browser comes with analysis.sh.
if ! command -v curl >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends curl >/dev/null
fi
