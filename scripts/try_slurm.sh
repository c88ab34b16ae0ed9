#!/usr/bin/env bash
# Run a sweep on a real one-node Slurm, pre-empt a job in mid-training, and check that it resumes.
# Needs root and Debian's slurm-wlm, munge and iproute2. Slurm runs in network and host-name namespaces of its own,
# with nothing but loopback, and keeps all its files in a temporary folder.
set -euo pipefail
if [ "${1:-}" != inside ]; then
  exec unshare --net --uts bash "$0" inside
fi
export PATH="$(cd "$(dirname "$0")/.." && pwd)/.venv/bin:$PATH:/usr/sbin"
ip link set lo up
ip address add 127.0.0.2/8 dev lo # without a second address, the resolver thinks that there is no IPv4
hostname localhost
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
daemons=()
trap 'kill "${daemons[@]}" 2>/dev/null; wait' EXIT

export SLURM_CONF="$work/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=melbook
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=low Nodes=ALL PriorityTier=1 Default=YES
PartitionName=high Nodes=ALL PriorityTier=2
CONF
mkdir state spool
mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket "$work/munge.socket" --pid-file munge.pid --seed-file munge.seed 2>munge.log &
daemons+=($!)
sleep 1
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D -N localhost 2>slurmd.log &
daemons+=($!)

wait_for() { for _ in $(seq 240); do "$@" 2>/dev/null && return; sleep 0.5; done; echo "Timed out: $*; see $work" >&2; exit 1; }
wait_for sh -c 'sinfo --noheader --format=%t | grep -q idle'

melbook sweep template -g seed 0,1 -p steps 300 -p recogniser None --out sweep --slurm --partition low --time 10 --cpus 2 &
sweeping=$!
daemons+=($sweeping)
wait_for sh -c 'grep -qs step sweep/*/metrics.jsonl'
srun --partition=high --cpus-per-task=2 true
# Slurm holds a requeued job for two minutes, which this trial need not sit through.
for job in $(squeue --noheader --states=pending --format=%A); do scontrol update JobId="$job" StartTime=now || true; done
wait "$sweeping"
melbook runs sweep
grep -h "Resuming training from step [1-9]" sweep/*/output.ipynb
echo "The pre-empted job resumed, and the sweep completed."
