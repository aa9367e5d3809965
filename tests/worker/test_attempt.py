import os
import pickle
import signal
import subprocess
import sys
import threading

import msgspec
import pytest
from msgspec.structs import replace

from rayflow import (
    DAG,
    AirflowException,
    AirflowFailException,
    AirflowSkipException,
    BaseNotifier,
    BaseOperator,
    Param,
    get_current_context,
    task,
)
from rayflow.model.dialects import AirflowVersion
from rayflow.model.states import TaskState
from rayflow.worker.rehearsal import prepare
from tests.sdk.attempts import Bench


class Work(BaseOperator):
    template_fields = ("day",)

    def __init__(self, body, events, **kwargs):
        super().__init__(**kwargs)
        self.body, self.events, self.day = body, events, "{{ ds }}"

    def pre_execute(self, context):
        self.events.append("pre")

    def execute(self, context):
        self.job_id, self.lock = "job-7", threading.Lock()
        return self.body()

    def post_execute(self, context, result=None):
        self.events.append(f"post {result}")

    def on_kill(self):
        self.events.append("kill")


def work(body, events=None, version=None, **arguments):
    with DAG("d") as dag:
        Work(task_id="t", body=body, events=[] if events is None else events, **arguments)
    return Bench(dag, version)


def raising(error):
    def body(*_):
        raise error

    return body


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("body", "ending", "cause"),
    [
        (raising(ValueError("no\nrows")), "failed", "ValueError: no rows"),
        (raising(ValueError("\udcff\0")), "failed", "ValueError: \\udcff\\0"),
        (raising(Unprintable()), "failed", "Unprintable"),
        (raising(AirflowFailException("bad")), "fatal", "AirflowFailException: bad"),
        (raising(AirflowSkipException("none")), "skipped", "AirflowSkipException: none"),
        (raising(SystemExit(3)), "failed", "SystemExit: 3"),
        (raising(GeneratorExit()), "failed", "GeneratorExit"),
        (object, "failed", "TypeError: an object of type object cannot be stored as an XCom"),
    ],
)
def test_endings(body, ending, cause):
    outcome = work(body).attempt()
    assert outcome.ending == ending
    assert outcome.cause.startswith(cause)
    assert outcome.started_at <= outcome.ended_at
    msgspec.msgpack.encode(outcome)


@pytest.mark.parametrize(
    ("version", "ending"), [(AirflowVersion.TWO, "success"), (AirflowVersion.THREE, "failed")]
)
def test_exit_zero(version, ending):
    assert work(sys.exit, version=version).attempt().ending == ending


def test_the_traceback_has_only_the_users_frames(capsys):
    outcome = work(lambda: 1 / 0).attempt()
    files = [line.split('"')[1] for line in outcome.traceback.splitlines() if line.startswith("  File")]
    assert files == [__file__, __file__]
    assert capsys.readouterr().err == outcome.traceback


def test_hooks_run_in_order_and_a_failing_execute_callback_is_only_logged(capsys):
    events = []
    hooks = {
        "pre_execute": lambda context: events.append("pre hook"),
        "on_execute_callback": [raising(OSError("down")), lambda context: events.append("callback")],
        "post_execute": lambda context, result: events.append("post hook"),
    }
    assert work(lambda: 5, events, **hooks).result() == 5
    assert events == ["pre hook", "pre", "callback", "post hook", "post 5"]
    assert "OSError: down" in capsys.readouterr().err


def test_an_attempt_leaves_the_process_and_the_task_as_they_were(monkeypatch):
    def meddle():
        os.environ["ADDED"] = os.environ.pop("REMOVED")
        return os.environ["AIRFLOW_CTX_LOGICAL_DATE"]

    def state():
        return dict(os.environ), [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGALRM)]

    monkeypatch.setenv("REMOVED", "1")
    runner, before = work(meddle), state()
    assert runner.result(timeout=60) == "2024-03-05T06:00:00+00:00"
    assert state() == before
    assert runner.dag.tasks[0].day == "{{ ds }}"
    with pytest.raises(AirflowException, match="inside a running task"):
        get_current_context()


def test_a_timeout_is_not_caught_by_except_exception():
    def stubborn():
        while True:
            try:  # noqa: SIM105
                signal.pause()
            except Exception:
                pass

    events = []
    outcome = work(stubborn, events).attempt(timeout=0.2)
    assert (outcome.ending, outcome.cause.split(":")[0], events[-1]) == (
        "failed",
        "AirflowTaskTimeout",
        "kill",
    )


def test_a_try_with_no_time_left_does_not_start():
    events = []
    assert work(print, events).attempt(timeout=0).ending == "failed"
    assert "pre" not in events


@pytest.mark.parametrize("swallowed", [(), BaseException])
def test_sigterm_calls_on_kill_once_and_fails_the_task(swallowed):
    def body():
        try:
            signal.raise_signal(signal.SIGTERM)
        except swallowed:
            pass
        finally:
            events.append("unwound")

    events = []
    assert work(body, events).attempt().ending == "failed"
    assert events[:3] == ["pre", "kill", "unwound"]
    assert events.count("kill") == 1


def test_ctrl_c_calls_on_kill_and_comes_out():
    events = []
    with pytest.raises(KeyboardInterrupt):
        work(raising(KeyboardInterrupt()), events).attempt()
    assert events == ["pre", "kill"]


def test_an_attempt_runs_off_the_main_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(work(lambda: 1).result(timeout=60)))
    thread.start()
    thread.join()
    assert results == [1]


def test_a_task_that_has_left_the_dag_fails_by_name():
    assert "no longer has the task 'gone'" in work(print).attempt("gone").cause


def test_callbacks_see_the_exception_and_what_the_attempt_set(capsys):
    seen = []

    class Alert(BaseNotifier):
        template_fields = ("text",)
        text = "{{ ti.task_id }} {{ task.job_id }} {{ task.day }} {{ exception.args[0] }}"

        def notify(self, context):
            seen.append((self.text, type(context["exception"])))

    runner = work(raising(KeyError("id")), on_failure_callback=[raising(SystemExit(1)), Alert()])
    outcome = runner.callback("failure", "t", runner.attempt().memento)
    assert seen == [("t job-7 2024-03-05 id", KeyError)]
    assert (outcome.ending, outcome.cause) == ("failed", "SystemExit: 1")
    assert "on_failure_callback failed" in capsys.readouterr().err


def test_a_callback_gets_the_cause_when_the_exception_is_lost():
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    seen = []
    runner = work(raising(Awkward(1, 2)), on_retry_callback=lambda context: seen.append(context["exception"]))
    memento = runner.attempt().memento
    runner.tasks["t"] = replace(runner.tasks["t"], cause="Awkward: 1")
    assert runner.callback("retry", "t", memento).ending == "success"
    assert list(map(str, seen)) == ["Awkward: 1"]
    assert work(print).attempt().memento == b""


def test_a_memento_holds_neither_the_dag_nor_a_large_value():
    with DAG("d") as dag:
        for _ in range(200):
            task(lambda big, **context: 1 / 0, task_id="t", on_failure_callback=print)("{{ 'x' * 2**21 }}")
    assert 0 < len(Bench(dag).attempt().memento) < 1000


SCRIPT = """
import dataclasses, sys, cloudpickle
from rayflow import DAG, BaseOperator, task

@dataclasses.dataclass
class Point:
    x: int

class Make(BaseOperator):
    def __init__(self, x, **kwargs):
        super().__init__(**kwargs)
        self.x = x

    def execute(self, context):
        return Point(self.x)

@task
def read(point):
    return isinstance(point, Point) and point.x

with DAG("d", default_args={"x": 4}) as dag:
    read(Make(task_id="make").output)
sys.stdout.buffer.write(cloudpickle.dumps(dag))
"""


def test_a_scripts_dag_runs_in_another_process():
    pickled = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stdout
    assert Bench(pickle.loads(pickled)).results()["read"] == 4


def test_a_runs_callback_gets_the_failed_task_even_if_its_params_are_wrong():
    seen = []

    def report(context):
        seen.append((context["reason"], context["ti"].task_id, context["params"]))

    with DAG("d", on_failure_callback=report, params={"n": Param(1, type="integer")}) as dag:
        task(print, task_id="culprit")() >> task(print, task_id="later")()
    runner = Bench(dag, conf={"n": "x"})
    runner.attempt("culprit"), runner.attempt("later")
    runner.tasks["culprit"] = replace(runner.tasks["culprit"], state=TaskState.FAILED)
    runner.callback("failure")
    assert seen == [("task_failure", "culprit", {"n": "x"})]


def test_warming_up_runs_no_user_code():
    calls = []
    with DAG("d", user_defined_filters={"note": calls.append}) as dag:
        task(print)("{{ 1 | note }}")
    prepare(dag)
    assert calls == []


def test_a_mapped_function_gets_the_same_operator_after_warming_up():
    def body(day, size, label, region):
        own = get_current_context()["task"]
        return [day, size, label, region, list(own.op_kwargs), own.retries, own.pool, own.task_id]

    def results(warm):
        with DAG("d", default_args={"region": "eu", "retries": 3}) as dag:
            mapped = task(body).partial(label="{{ run_id }}").expand(day=["{{ ds }}", "x"], size=[1, 2])
        mapped.operator.pool = "set later"
        if warm:
            prepare(dag)
        return [Bench(dag).result(map_index=index) for index in (3, 0, 1)]

    assert results(warm=True) == results(warm=False)
    assert results(warm=True)[0][:4] == ["x", 2, "run", "eu"]


AFTER_WARMING_UP = """
import sys, threading
from rayflow import DAG, Param, task
from rayflow.worker.child import rehearse_jobs
from rayflow.worker.rehearsal import prepare
from tests.sdk.attempts import Bench

rehearse_jobs()
with DAG("d", params={"n": Param(1, type="integer")}) as dag:
    task(lambda text: text, task_id="t")("{{ params.n }} {{ ds }}")
prepare(dag)
before = set(sys.modules)
print(Bench(dag).result(), set(sys.modules) - before, threading.active_count())
"""


def test_an_attempt_imports_nothing_after_warming_up(request):
    done = subprocess.run(
        [sys.executable, "-c", AFTER_WARMING_UP], cwd=request.config.rootpath, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("1 2024-03-05 set() 1\n", "")
