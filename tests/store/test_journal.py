import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta, timezone

import pytest
from msgspec.structs import replace

from rayflow.model.errors import NotLeaderError
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.leader import Holder
from rayflow.model.records import (
    Callback,
    CallFinished,
    CallRecord,
    LaunchRecord,
    RunRecord,
    Snapshot,
    TaskDropped,
    TaskRecord,
    TryRecord,
    XComsDropped,
)
from rayflow.model.requests import GetXComs
from rayflow.model.states import LaunchState, RunState, TaskState
from rayflow.model.values import XCom
from rayflow.store import tables, writer
from tests.store.records import KEY, NOW, RUN, SHIPMENT, VERSION, task, task_key, transition, xcom

ALL_XCOMS = GetXComs(KEY, None, None)
LAUNCH = LaunchRecord(
    job_id=2**40, key=task_key(), try_number=1, state=LaunchState.GRANTED, sent_at=NOW, node="n", resent=1
)
CALL = CallRecord(
    job_id=7,
    version_id=VERSION.identify(),
    question=Callback(moment="failure", run=RUN, task=task(), memento=b"\0\xff"),
)
TRY = TryRecord(key=task_key(), try_number=1, state=TaskState.FAILED, start_date=None, end_date=NOW)


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        (RunRecord, tables.dag_run),
        (TaskRecord, tables.task_instance),
        (TryRecord, tables.task_try),
        (LaunchRecord, tables.launch),
        (CallRecord, tables.call),
    ],
)
def test_every_field_has_a_column(kind, table):
    assert set(kind.__struct_fields__) - set(table.columns.keys()) <= {"key"}


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_rows_too_large_for_one_json_array_are_stored_all_the_same(store, commit, monkeypatch):
    monkeypatch.setattr(writer, "_LARGEST_ARRAY", 100)
    monkeypatch.setattr(writer, "_MOST_ROWS", 3)
    commit(xcoms := [xcom(map_index=index, data=bytes(index * 10)) for index in range(7)])
    assert store.runs.xcoms(ALL_XCOMS) == xcoms


def test_a_snapshot_holds_unfinished_work_only(store, commit):
    store.code.put(SHIPMENT)
    done = replace(RUN, key=RunKey("etl", "done"), state=RunState.SUCCESS)
    commit([RUN, task(), task("b", 3, state=None), LAUNCH, CALL, TRY])
    commit([done, task(key=TaskKey("etl", "done", "a")), replace(LAUNCH, job_id=1, state=LaunchState.ENDED)])
    assert store.journal.snapshot() == Snapshot(
        versions={VERSION.identify(): VERSION},
        runs=(RUN,),
        tasks=(task(), task("b", 3, state=None)),
        launches=(LAUNCH,),
        calls=(CALL,),
    )
    assert store.runs.get(done.key).state is RunState.SUCCESS
    assert store.runs.get(RunKey("etl", "none")) is None
    assert store.runs.tries(KEY) == [TRY]
    assert store.runs.tasks(KEY, ["a"]) == [task()]
    assert store.runs.counts(KEY) == {TaskState.RUNNING: 1, None: 1}


def test_a_call_keeps_the_version_of_a_finished_run(store, commit):
    store.code.put(SHIPMENT)
    commit([replace(RUN, state=RunState.FAILED), CALL])
    assert store.journal.snapshot() == Snapshot(versions={VERSION.identify(): VERSION}, calls=(CALL,))


def test_times_come_back_in_utc(store, commit):
    commit([replace(RUN, run_after=NOW.astimezone(timezone(timedelta(hours=9))))])
    assert store.runs.get(KEY).run_after.isoformat() == NOW.isoformat()


def test_any_batching_gives_the_state_of_applying_records_in_order(store, commit):
    dice = random.Random(1)
    tasks, xcoms, calls = {}, {}, {}
    for _ in range(40):
        batch = []
        for _ in range(dice.randrange(12)):
            name, index, number = dice.choice("ab"), dice.randrange(2), dice.randrange(100)
            key = task_key(name, index)
            match dice.randrange(6):
                case 0:
                    record = tasks[key] = task(name, index, try_number=number)
                case 1:
                    record, _ = TaskDropped(key), tasks.pop(key, None)
                case 2:
                    record = xcoms[key, str(number % 2)] = xcom(name, index, str(number % 2), bytes(number))
                case 3:
                    record, xcoms = XComsDropped(key), {k: v for k, v in xcoms.items() if v.task != key}
                case 4:
                    record = calls[index] = replace(CALL, job_id=index, resent=number)
                case 5:
                    record, _ = CallFinished(index), calls.pop(index, None)
            batch.append(record)
        for _ in range(dice.choice([1, 2])):
            commit(batch)
        assert store.runs.tasks(KEY) == [tasks[key] for key in sorted(tasks)]
        assert store.runs.xcoms(ALL_XCOMS) == [xcoms[key] for key in sorted(xcoms)]
        assert list(store.journal.snapshot().calls) == [calls[key] for key in sorted(calls)]


def test_a_repeated_commit_doubles_no_transition(store, commit):
    first = [transition("a"), transition(None), transition("a")]
    commit(first)
    commit(first)
    commit([*first, transition("b")])
    history = store.runs.transitions(KEY)
    assert [line for _, line in history] == [*first, transition("b")]
    assert store.runs.transitions(KEY, after=history[2][0]) == history[3:]


def test_no_text_makes_a_commit_fail(store, commit):
    text = "é \0 \ud800"
    long_key = random.Random(1).randbytes(9000).hex()
    run = replace(RUN, cause=text, conf={text: text, "big": float("inf"), "a": 2**80})
    call = replace(CALL, question=Callback(moment="success", run=run))
    odd = [xcom(key=text), xcom(key=long_key, data=b"1"), xcom(key=long_key + "x", data=b"2")]
    commit([run, call, task(cause=text), replace(TRY, traceback=text), transition(cause=text), *odd])
    assert list(store.runs.get(KEY).conf.items()) == list(run.conf.items())
    assert store.runs.tries(KEY)[0].traceback == "é \\x00 \\ud800"
    assert store.journal.snapshot().calls == (call,)
    assert [store.runs.xcoms(GetXComs(KEY, None, one.key)) for one in odd] == [[one] for one in odd]


def test_xcoms_are_filtered_and_the_latest_run_comes_first(store, commit):
    others = {}
    for name, days in [("older", -2), ("old", -1), ("later", 1)]:
        others[name] = XCom(TaskKey("etl", name, "a"), "return_value", xcom().value)
        date = RUN.logical_date + timedelta(days)
        commit([replace(RUN, key=RunKey("etl", name), logical_date=date), others[name]])
    commit([RUN, xcom(), xcom(key="k"), xcom("B", 1), xcom("B", 0)])
    assert store.runs.xcoms(GetXComs(KEY, None, "return_value")) == [xcom("B", 0), xcom("B", 1), xcom()]
    assert store.runs.xcoms(GetXComs(KEY, ("B",), None, (1, 5))) == [xcom("B", 1)]
    assert store.runs.xcoms(GetXComs(KEY, ("B",), None, ())) == []
    prior = GetXComs(KEY, ("a",), "return_value", include_prior_dates=True)
    assert store.runs.xcoms(prior) == [xcom(), others["old"], others["older"]]


def test_large_values_come_back_whole(store, commit):
    large = xcom(data=random.Random(1).randbytes(4 * 1024 * 1024 + 1))
    commit([large])
    commit([large])
    assert store.runs.xcoms(ALL_XCOMS) == [large]
    commit([xcom()])
    assert store.runs.xcoms(ALL_XCOMS) == [xcom()]


def test_one_leads_until_its_lease_lapses(store):
    one, two = Holder("one", "n", 1), Holder("two", "n", 2)
    assert store.leader.current() is None
    first = store.leader.claim(one, 60)
    assert (store.leader.claim(two, 60), store.leader.current()) == (None, one)
    restarted = store.leader.claim(one, 60)
    store.leader.release(first)
    assert store.leader.current() == one
    store.leader.renew(restarted, 0)
    assert store.leader.current() is None
    last = store.leader.claim(two, 60)
    assert first < restarted < last
    store.leader.release(last)
    for generation in (first, restarted, last):
        with pytest.raises(NotLeaderError):
            store.leader.renew(generation, 60)
        with pytest.raises(NotLeaderError):
            store.journal.commit(generation, [RUN])
    assert store.runs.get(KEY) is None
    store.journal.commit(store.leader.claim(one, 60), [RUN])
    assert store.runs.get(KEY) == RUN


def test_nothing_lands_after_a_takeover(store, commit):
    def write_until_refused():
        for number in range(1, 10**6):
            try:
                commit([task(try_number=number)])
            except NotLeaderError:
                return number - 1
        return None

    with ThreadPoolExecutor() as threads:
        writing = threads.submit(write_until_refused)
        try:
            while not store.runs.tasks(KEY) and not writing.done():
                pass
        finally:
            store.leader.claim(Holder("one", "node", 2), 60)
        [seen] = store.runs.tasks(KEY)
        assert writing.result() == seen.try_number
