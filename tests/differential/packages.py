"""A folder of wheels in place of a package index, for the examples that make virtual environments."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from rayflow.model.code import digest

_ASKED_FOR = ("numpy~=1.26.0", "colorama==0.4.0", "funcsigs", "dill")
_SEEDS = ("pip", "setuptools", "wheel")
"""Airflow 3 puts these in each environment."""

_NAME = digest(repr((_ASKED_FOR, _SEEDS, sys.version_info[:2])).encode())[:8]
_FOLDER = Path.home() / ".cache" / "rayflow" / "example-wheels" / _NAME

# Two of them branch by `random.choice`, in this process and in others.
_NO_CHANCE = "import random\nrandom.choice = max\n"


def download():
    """With the wheels already there, it needs no network."""
    if not _FOLDER.exists():
        draft = _FOLDER.with_suffix(".draft")
        pip = [sys.executable, "-m", "uv", "--quiet", "tool", "run", "--python", sys.executable, "pip"]
        subprocess.run([*pip, "--quiet", "wheel", "--wheel-dir", draft, *_ASKED_FOR, *_SEEDS], check=True)
        draft.rename(_FOLDER)


@contextmanager
def variables():
    """Under which pip and uv see only those wheels, no environment is made yet, and no choice is random."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "sitecustomize.py").write_text(_NO_CHANCE)
        Path(scratch, "uv.toml").write_text(f'no-index = true\nfind-links = ["{_FOLDER}"]\n')
        yield {
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(_FOLDER),
            "UV_CONFIG_FILE": f"{scratch}/uv.toml",
            "PYTHONPATH": scratch,
            "TMPDIR": scratch,
            "XDG_CACHE_HOME": scratch,
        }


@contextmanager
def here():
    """The same, for this process."""
    with (
        variables() as chosen,
        mock.patch.dict(os.environ, chosen),
        mock.patch("tempfile.tempdir", chosen["TMPDIR"]),
        mock.patch("random.choice", max),
    ):
        yield
