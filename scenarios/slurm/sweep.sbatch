#!/bin/sh
# A sweep as a Slurm job array. The arguments are those of `downbeat sweep`, and --out names a shared folder:
#
#   sbatch scenarios/slurm/sweep.sbatch scenarios/classroom.score --seeds 1000 --out runs/classroom
#
# `sbatch --array=1-32` makes more shards. The last to finish writes the report, and its log has the estimate.
# After a time-out, submit it again: runs that are done are kept.

#SBATCH --job-name=downbeat-sweep
#SBATCH --array=1-4
#SBATCH --cpus-per-task=1
#SBATCH --time=02:00:00
#SBATCH --output=sweep-%A-%a.log

shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN + 1))
exec downbeat sweep "$@" --shard "$shard/$SLURM_ARRAY_TASK_COUNT" --threads "$SLURM_CPUS_PER_TASK"
