# Sourced by .ci/run: the Slurm that tests/batch starts in a network namespace of its own.
if ! command -v slurmctld >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    slurmctld slurmd slurm-client munge iproute2 >/dev/null
fi
