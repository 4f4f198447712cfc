#!/usr/bin/env bash
# Runs Snakemake in the current project through a one-node Slurm that listens on loopback only.
# As root, after: apt-get install slurmctld slurmd slurm-client munge
# Usage: ./run profiles/slurm/try_on_loopback.sh [SNAKEMAKE OPTIONS]
set -euo pipefail
state=$(mktemp -d)
chmod 755 "$state"
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$state"' EXIT
host=$(hostname -s)

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state/munge.socket
SlurmUser=root
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(nproc --all) RealMemory=8000
PartitionName=main Nodes=$host Default=YES State=UP
CONF

# Snakemake clears SLURM_* inside a job, so srun needs another way to find this configuration.
mkdir "$state/bin"
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$state/bin/srun"
chmod +x "$state/bin/srun"
export PATH=$state/bin:$PATH

mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
  --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" 2>"$state/munge.log" &
sleep 1
slurmctld -D >"$state/slurmctld.log" 2>&1 &
slurmd -D >"$state/slurmd.log" 2>&1 &
if ! timeout 60 sh -c 'until sinfo --noheader 2>/dev/null | grep -q idle; do sleep 1; done'; then
  tail "$state"/*.log >&2
  exit 1
fi

snakemake --profile profiles/slurm "$@"
