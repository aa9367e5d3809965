#!/usr/bin/env bash
# A container's main process: a Ray head with rayflow on it. It drains on SIGTERM, and fails when Ray does.
set -euo pipefail

# Ray hands its environment to every worker, so it gets none of rayflow's settings.
(
    unset "${!RAYFLOW_@}"
    exec ray start --head --port=6379 --num-cpus=0 --block "$@"
) &
ray=$!
trap 'rayflow stop || true; exit 0' TERM INT
trap 'kill "$ray" 2>/dev/null && wait "$ray" || true' EXIT

# With no address it must find the node as rayflow will, which it can only some time after the port answers.
until ray health-check 2>/dev/null; do
    kill -0 "$ray"
    sleep 1
done
rayflow start --web
wait "$ray"
