#!/usr/bin/env bash
# As in MMSeg. GPUS is the number of processes. With GPUS_PER_NODE=0 they run on CPUs.
set -euo pipefail
usage='usage: slurm_train.sh PARTITION JOB_NAME CONFIG [train flags]'
config=${3:?$usage}
processes=${GPUS:-4}
per_node=${GPUS_PER_NODE:-$((processes < 4 ? processes : 4))}

read -ra options <<< "${SRUN_ARGS:-}"
if [ "$per_node" -gt 0 ]; then
    options+=(--gres="gpu:$per_node" --ntasks-per-node="$per_node")
fi
exec srun --partition="$1" --job-name="$2" --ntasks="$processes" \
    --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${options[@]+"${options[@]}"} \
    "${PYTHON:-python}" -u "$(dirname "$0")/train.py" "$config" --launcher slurm "${@:4}"
