#!/usr/bin/env bash
# Installs the rayflow wheel that lies in dist/ beside this file, and requirements.txt, in ~/rayflow-env.
# Further arguments are more packages. Never install by name: the "rayflow" on PyPI is another project.
set -euo pipefail
cd "$(dirname "$0")"

wheels=(dist/rayflow-*.whl)
if ((${#wheels[@]} != 1)) || [[ ! -f ${wheels[0]} ]]; then
    echo "cluster/dist must hold one rayflow wheel; make it with: pip wheel --no-deps -w cluster/dist ." >&2
    exit 1
fi

[[ -x ~/rayflow-env/bin/pip ]] || python3 -m venv ~/rayflow-env
# Otherwise pip would keep an older build that has the same version number.
~/rayflow-env/bin/pip uninstall --quiet --quiet --yes rayflow
~/rayflow-env/bin/pip install --quiet "${wheels[0]}" --requirement requirements.txt "$@"

# Ray's launcher runs each command, its own too, in a shell that reads this file.
activate='source ~/rayflow-env/bin/activate'
grep -qsxF "$activate" ~/.bashrc || printf '\n%s\n' "$activate" >>~/.bashrc
