#!/usr/bin/env bash
# As in MMSeg. For several machines, set NNODES, NODE_RANK and MASTER_ADDR on each.
set -euo pipefail
usage='usage: dist_train.sh CONFIG PROCESSES [train flags]'

exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" \
    --node_rank="${NODE_RANK:-0}" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" \
    --master_port="${PORT:-29500}" \
    --nproc_per_node="${2:?$usage}" \
    "$(dirname "$0")/train.py" "$1" --launcher pytorch "${@:3}"
