#!/bin/bash
# Times a sweep of the classroom against one `sim`, on one thread and on two, and a rehearsal of it.
# Usage: benches/sweep.sh [SEEDS], after `cargo build --release`, on a quiet machine with 2 cores or more.
set -eu
cd "$(dirname "$0")/.."
seeds=${1:-100}
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
TIMEFORMAT='%R %U %S'

# Prints the wall and CPU seconds of one command. A failing seed takes its time like any other.
measure() {
  { time target/release/downbeat "$@" >/dev/null 2>&1 || true; } 2>&1 | awk '{ print $1, $2 + $3 }'
}

score=scenarios/classroom.score
target/release/downbeat check $score >/dev/null
{
  for seed in 1 2 3 4 5; do measure sim $score --seed $seed --out "$out/sim-$seed"; done | sort -n | sed -n 3p
  measure sweep $score --seeds "$seeds" --threads 1 --out "$out/one"
  measure sweep $score --seeds "$seeds" --threads 2 --out "$out/two"
  measure rehearse $score --threads 2
} | awk -v seeds="$seeds" '
  BEGIN { split("sim, median of 5;sweep, 1 thread;sweep, 2 threads;rehearse, 2 threads", name, ";") }
  { wall[NR] = $1; printf "%-20s %7.2f s wall %7.2f s CPU\n", name[NR], $1, $2 }
  END { printf "2 threads are %.2fx as fast as 1; %d seeds take %.1f times one sim\n", wall[2] / wall[3], seeds, wall[3] / wall[1] }'
