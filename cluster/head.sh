#!/usr/bin/env bash
# A container's main process: a Ray head with rayflow on it. It drains on SIGTERM, and fails when Ray does.
set -euo pipefail

# Ray hands its environment to every worker, so it gets none of rayflow's settings.
(
    unset "${!RAYFLOW_@}"
    exec ray start --head --port=6379 --num-cpus=0 --block "$@"
) &
ray=$!
trap 'rayflow stop || true; kill "$ray"; wait "$ray" || true; exit 0' TERM INT

until ray health-check --address=127.0.0.1:6379 2>/dev/null; do
    kill -0 "$ray"
    sleep 1
done
rayflow start --web
wait "$ray"
