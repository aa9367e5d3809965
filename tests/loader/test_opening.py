import pytest

from rayflow.loader import ship_file
from rayflow.loader.sources import PinnedSources
from tests.loader.trees import dag_file, evaluate, write


def ship(folder, body, **files):
    return ship_file(
        write(folder, {"etl.py": dag_file(f"{body}\ndag = DAG('etl')"), **files}), timeout=60
    ).shipment


@pytest.mark.parametrize(
    ("body", "safe"),
    [
        ("import uuid, ssl, asyncio; Path(__file__).read_text()", True),
        ("import library", True),
        ("import library; library.run()", False),
        ("import os; os.system('true')", False),
        ("import socket; pair = socket.socketpair()", False),
        ("import socket; socket.create_server(('127.0.0.1', 0)).close()", False),
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[600], daemon=True).start()",
            False,
        ),
        ("rows = open(__file__)", False),
    ],
)
def test_what_makes_a_fork_unsafe(tmp_path, body, safe):
    library = "import subprocess\ndef run(): subprocess.run('true')\nrun()"
    packages = write(tmp_path, {"site-packages/library.py": library}).parent
    shipment = ship(tmp_path, f"import sys; sys.path.append({str(packages)!r})\n{body}")
    assert "site-packages/library.py" not in shipment.bundle.files
    assert evaluate(shipment, "opened.fork_safe") is safe


@pytest.mark.parametrize(
    ("changed", "stale"),
    [
        ("conf.json", True),
        ("absent.txt", True),
        ("jobs/new.yml", True),
        ("lib.py", False),
        ("out.csv", False),
    ],
)
def test_it_is_stale_once_data_that_the_top_level_read_changes(tmp_path, changed, stale):
    body = """
import lib
here = Path(__file__).parent
(here / "conf.json").read_text()
list((here / "jobs").iterdir())
try: (here / "absent.txt").read_text()
except OSError: pass
"""
    shipment = ship(tmp_path, body, **{"conf.json": "{}", "lib.py": "", "jobs/a.yml": ""})
    change = f"pathlib.Path({str(tmp_path / changed)!r}).write_text('#')"
    assert evaluate(shipment, f"opened.is_stale(), {change}, opened.is_stale()") == [False, 1, stale]


def test_kept_bytecode_serves_only_the_source_that_it_was_made_from(tmp_path):
    def value():
        names = {}
        exec(PinnedSources(tmp_path, tmp_path / "copy", True, tmp_path / "kept").compile(file), names)
        return names["value"]

    (file := tmp_path / "a.py").write_text("value = 1")
    assert (value(), value()) == (1, 1)
    file.write_text("value = 2")
    assert (value(), len(list((tmp_path / "kept").iterdir()))) == (2, 2)
    for kept in (tmp_path / "kept").iterdir():
        kept.write_bytes(b"")
    assert value() == 2
