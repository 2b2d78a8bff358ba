# Sourced by .ci/run: the outside reader of checksums.txt that tests/inputs uses.
if ! command -v xxhsum >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends xxhash >/dev/null
fi
