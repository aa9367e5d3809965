"""The cases, and what each real Airflow made of them."""

import gzip
import hashlib
import json
from pathlib import Path

from tests.differential import generator

SEEDS = 500
_HERE = Path(__file__).parent


def sources(major, seeds=SEEDS):
    """The text of each case, by name. A file that ends in `_2` or `_3` is for that version alone."""
    files = sorted((_HERE / "cases").glob("*.py"))
    other = "_3" if major == "2" else "_2"
    written = {file.stem: file.read_text() for file in files if not file.stem.endswith(other)}
    return written | {f"seed_{seed}": generator.source(seed, major) for seed in range(seeds)}


def fingerprint(source):
    return hashlib.sha256(source.encode()).hexdigest()[:8]


def _file(major, kind):
    return _HERE / "recorded" / f"{kind}_{major}.json.gz"


def read(major, kind="airflow"):
    """By case: the `source`'s fingerprint, its `outcome` and, perhaps, those when `reordered` or `raced`."""
    return json.loads(gzip.decompress(_file(major, kind).read_bytes())) if _file(major, kind).exists() else {}


def write(major, recorded, kind="airflow"):
    draft = _file(major, kind).with_suffix(".draft")
    draft.write_bytes(gzip.compress(json.dumps(recorded, sort_keys=True).encode(), mtime=0))
    draft.replace(_file(major, kind))
