import sys
import textwrap
import threading
import types
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import time_machine
from msgspec.structs import replace

import rayflow
from rayflow import DAG, task
from rayflow.client import database
from rayflow.client.why import why
from rayflow.model.blobs import FindBlob, new_name
from rayflow.model.entries import CacheScope, PutEntry
from rayflow.model.keys import TaskKey
from rayflow.model.leader import Holder
from rayflow.model.records import LaunchRecord
from rayflow.model.states import LaunchState
from rayflow.model.values import Value
from rayflow.sdk.fingerprints import Fingerprint, UnreadableError
from rayflow.store import Store
from tests.sdk.repeats import clear, run_on


@pytest.fixture
def store():
    with Store.in_memory() as opened:
        yield opened


def doubling(cache=True, size=1, **options):
    with DAG("doubling", params={"n": 1}) as dag:

        @task(cache=cache, **options)
        def double(params=None):
            print("the body ran")
            return np.full(size, 2 * params["n"])

        double()
    return dag


def ran(run):
    assert run.state == "success"
    return "the body ran" in run.logs("double")


def test_the_same_inputs_are_a_hit_and_it_says_so(store):
    assert ran(run_on(store, doubling()))
    again = run_on(store, doubling())
    assert (ran(again), again.result("double")) == (False, [2])
    assert "cache hit" in again.logs("double")
    assert why(again.session, again.key, "double")[0].text.startswith("cache hit: it was not run")
    other = run_on(store, doubling(), conf={"n": 4})
    assert (ran(other), other.result("double")) == (True, [8])
    assert ran(run_on(store, doubling(cache=False)))
    assert ran(run_on(store, doubling(runtime_env={"env_vars": {"REGION": "north"}})))


def test_a_cleared_task_runs_and_a_result_lapses(store):
    dag = doubling(timedelta(hours=1))
    assert ran(clear(run_on(store, dag), dag, "double"))
    assert not ran(run_on(store, dag))
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=2)):
        assert ran(run_on(store, dag))


def test_a_large_result_is_stored_once_and_made_again_if_it_is_lost(store):
    first, second = (run_on(store, doubling(size=100_000)) for _ in range(2))
    blob = first.tasks[0].stored_value.blob
    assert blob and second.tasks[0].stored_value.blob == blob
    Path(first.session.blobs(FindBlob(blob))).unlink()
    assert ran(run_on(store, doubling(size=100_000)))


def test_db_clean_drops_results_that_no_task_has_taken_since(store):
    session = run_on(store, doubling()).session
    between = datetime.now(UTC)
    run_on(store, doubling())
    assert "cached_result" not in database.clean(session, between)
    assert database.clean(session, datetime.now(UTC))["cached_result"] == 1
    assert ran(run_on(store, doubling()))


def test_db_clean_spares_the_large_values_of_results_that_are_yet_to_be_committed(store):
    session = run_on(store, doubling()).session
    generation = store.leader.claim(Holder("one", "node", 1), 600)
    key, now = TaskKey("doubling", "running", "double"), datetime.now(UTC)
    launch = LaunchRecord(job_id=10**6, key=key, try_number=1, state=LaunchState.GRANTED, sent_at=now)
    store.journal.commit(generation, [launch])
    store.blobs.own.put(written := new_name(), b"new")
    store.blobs.own.put(hit := new_name(), b"cached")
    lapse = now + timedelta(minutes=1)
    store.entries.answer(PutEntry(CacheScope("a", "b"), "key", Value("json", b"1", blob=hit), lapse))
    with time_machine.travel(later := now + timedelta(hours=2)):
        assert database.clean(session, later).get("cached_result") == 1
        assert store.blobs.own.stored_before(later) == {written, hit}
        store.journal.commit(generation, [replace(launch, state=LaunchState.ENDED)])
        assert database.clean(session, later)["large_value"] == 2


def test_an_input_that_is_fetched_lazily_counts_by_its_items(store):
    def summing(items):
        with DAG("summing") as dag:
            each = task(lambda n: n, task_id="each")
            task(lambda ns: sum(ns), task_id="total", cache=True)(each.expand(n=items).map(lambda n: n * 10))
        return dag

    runs = [run_on(store, summing(items)) for items in ([1, 2], [1, 3], [1, 2])]
    assert [(run.result("total"), "cache hit" in run.logs("total")) for run in runs] == [
        (30, False),
        (40, False),
        (30, True),
    ]


FILE = """\
import logging, threading
import beside
from dataclasses import dataclass
from rayflow import DAG, task

LOG, LOCK, RATE, NAMES, UNUSED = logging.getLogger("x"), threading.Lock(), 2, {"a", "b"}, 0

@dataclass
class Scale:
    by: int = 1
    def apply(self, n):
        return n * self.by + self.base()
    @classmethod
    def base(cls):
        return 40

def helper(n):
    return Scale().apply(n) + RATE if n else helper(1)

with DAG("coded"):
    closed = 5
    @task(cache=True)
    def work(n=7):
        import later
        with LOCK:
            LOG.info(NAMES)
        return [helper(n) + closed + beside.offset() for _ in "x"]
    work()
"""


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("import beside\n", "import beside\n\n# A comment.\n", False),
        ('"b"}, 0', '"b"}, 1', False),
        ("def unused(): return 0", "def unused(): return 1", False),
        ("+ closed", "- closed", True),
        ("n=7", "n=8", True),
        ("closed = 5", "closed = 6", True),
        ("Lock(), 2", "Lock(), 3", True),
        ("+ RATE", "- RATE", True),
        ("n * self.by", "n / self.by", True),
        ("return 40", "return 41", True),
        ("by: int = 1", "by: int = 2", True),
        ("def offset(): return 0", "def offset(): return 1", True),
        ("LATER = 0", "LATER = 1", True),
        ("DEEPER = 0", "DEEPER = 1", True),
    ],
)
def test_the_key_follows_the_code_that_the_function_uses(tmp_path, monkeypatch, old, new, changes):
    files = {
        "coded.py": FILE,
        "beside.py": "def offset(): return 0\ndef unused(): return 0\n",
        "later.py": "import deeper\nLATER = 0\n",
        "deeper.py": "import later\nDEEPER = 0\n",
    }
    assert old in "".join(files.values())

    def key(folder, edit):
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(textwrap.dedent(edit(text)))
        monkeypatch.syspath_prepend(folder)
        work = rayflow.load(folder / "coded.py")["coded"].get_task("work").python_callable
        sys.modules.pop("beside", None)
        return Fingerprint(work, (), {}).text

    assert (key(tmp_path / "a", str) != key(tmp_path / "b", lambda text: text.replace(old, new))) == changes


@pytest.mark.parametrize(
    "source",
    [
        "P = re.compile('a?')\ndef work(): return P",
        "P = types.MappingProxyType({'a': ?})\ndef work(): return P",
        "P = {'a': ?}.values()\ndef work(): return P",
        "P = struct.Struct('?i')\ndef work(): return P",
        "P = threading.local(); P.rate = ?\ndef work(): return P",
        "__version__ = ?\ndef work(): return __version__",
        "def g(): pass\ng.rate = ?\ndef work(): return g.rate",
        "def g(n): pass\nwork = functools.update_wrapper(functools.partial(g, ?), g)",
        "g = functools.singledispatch(lambda n: n); g.register(int, lambda n: ?)\ndef work(): return g(1)",
        "own.rate = ?\ndef work(): return getattr(own, 'rate')",
        "own.rate = ?\ndef work(g): pass\ninputs = [lambda: own.rate]",
        "@dataclasses.dataclass\nclass A:\n  n: int\ndef work(a): pass\ninputs = [A(?)]",
    ],
)
def test_the_key_follows_what_pickle_would_miss(source, monkeypatch):
    def key(number):
        own, module = types.ModuleType("own"), types.ModuleType("coded")
        own.__file__, module.__file__, module.own, module.inputs = "own.py", "coded.py", own, ()
        monkeypatch.setitem(sys.modules, "coded", module)
        imports = "import dataclasses, functools, re, struct, threading, types\n"
        exec(imports + source.replace("?", number), vars(module))
        return Fingerprint(module.work, module.inputs, {}).text

    assert key("1") == key("1") != key("2")


@pytest.mark.parametrize("function", [lambda: globals()["x"], lambda table=pd.DataFrame([1, "x"]): table])  # noqa: B008
def test_code_that_cannot_be_told_from_other_code_has_no_key(function):
    with pytest.raises(UnreadableError):
        Fingerprint(function, (), {})


def test_inputs_count_by_type_and_content():
    def inputs():
        array = np.arange(100_000)
        arrays = [array, array.reshape(2, -1), array.view("f8"), np.where(array == 50_000, 0, array)]
        frames = [pd.DataFrame({name: one}) for name in "ab" for one in (array, array[:3], arrays[3])]
        plain = [1, 1.0, True, "1", b"1", [1], (1,), {1}, {1: 1}, {"1": 1}, [[], 1], [[1]], None]
        return [*arrays, *frames, *plain, datetime(2027, 1, 1), datetime(2027, 1, 1, tzinfo=UTC), Path("1")]

    keys, again = ([Fingerprint(len, (one,), {}).text for one in inputs()] for _ in range(2))
    assert keys == again
    assert len(set(keys)) == len(keys)
    with pytest.raises(UnreadableError, match="lock"):
        Fingerprint(len, (threading.Lock(),), {})


@pytest.mark.parametrize(
    ("decorate", "function", "problem"),
    [
        (task(cache=60), lambda: 1, "give True, or a timedelta"),
        (task(cache=True), lambda ti=None: 1, "through the context's ti"),
        (task(cache=True), lambda **context: 1, r"\*\*kwargs"),
        (task.branch(cache=True), lambda: 1, "only a plain @task"),
    ],
)
def test_what_a_cache_would_get_wrong_is_refused_at_load(decorate, function, problem):
    with DAG("refused"), pytest.raises(ValueError, match=problem):
        decorate(function).override(task_id="one")()
