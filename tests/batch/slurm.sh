#!/bin/sh
# Runs `sbatch --wait "$@"` on a one-node Slurm in the working folder. Start it under `unshare --net`.
set -eu
here=$PWD/slurm
mkdir -m 700 "$here"
ip link set lo up
# Slurm's look-ups want an address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
export SLURM_CONF="$here/slurm.conf"
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthInfo=socket=$here/munge.socket
StateSaveLocation=$here/state
SlurmdSpoolDir=$here/spool
SlurmctldPidFile=$here/slurmctld.pid
SlurmdPidFile=$here/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES State=UP
END
mungekey --create --keyfile "$here/munge.key"
munged --foreground --force --key-file "$here/munge.key" --socket "$here/munge.socket" \
  --pid-file "$here/munged.pid" --seed-file "$here/munged.seed" 2> "$here/munged.log" &
daemons=$!
trap 'kill $daemons; wait' EXIT
timeout 60 sh -c 'until [ -S "$1" ]; do sleep 0.1; done' - "$here/munge.socket"
slurmctld -D 2> "$here/slurmctld.log" &
daemons="$! $daemons"
slurmd -D -N node 2> "$here/slurmd.log" &
daemons="$! $daemons"
timeout 120 sbatch --wait "$@" || { tail "$here"/*.log sweep-*.log; exit 1; }
