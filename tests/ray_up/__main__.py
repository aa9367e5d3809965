"""Builds the wheels while there is a network, then runs the story in namespaces that have none."""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from tests.instances import REPOSITORY

WHEELS = Path.home() / ".cache" / "rayflow" / "wheels"


def main():
    if missing := [name for name in ("ip", "ssh", "rsync", "/usr/sbin/sshd") if not shutil.which(name)]:
        sys.exit(f"{', '.join(missing)} missing; install: iproute2 openssh-server rsync")
    folder = Path(tempfile.mkdtemp(prefix="rayflow-up-", dir="/tmp"))
    cluster = folder / "cluster"
    shutil.copytree(REPOSITORY / "cluster", cluster, ignore=shutil.ignore_patterns("dist"))
    venv.create(folder / "tools", with_pip=True, symlinks=True)
    pip = [folder / "tools" / "bin" / "pip", "--quiet", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", cluster / "dist", REPOSITORY], check=True)
    needs = [*cluster.glob("dist/*.whl"), "-r", cluster / "requirements.txt", "cowsay"]
    subprocess.run([*pip, "download", "--dest", WHEELS, *needs], check=True)
    for own in WHEELS.glob("rayflow-*"):
        own.unlink()
    namespaces = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    story = [sys.executable, "-m", "tests.ray_up.story", folder, WHEELS]
    if subprocess.run([*namespaces, "sh", "-c", '"$@"; exit', "sh", *story], check=False).returncode:
        sys.exit(f"failed; the machines' disks are in {folder}")
    shutil.rmtree(folder)


main()
