import pytest

from rayflow.engine import flow
from rayflow.model.mapping import MAX_MAP_LENGTH, related_indexes
from rayflow.model.spec import ConcatLength, FixedLength, GroupSpec, OutputLength, ZipLength
from rayflow.model.values import RETURN_VALUE, Value
from tests.engine.bench import Bench, dag, started, task

ITEMS = OutputLength("items")


def states_of(bench, task_id):
    return [row.state for key, row in sorted(bench.tasks.items()) if key.task_id == task_id]


def in_group(*tasks, length=ITEMS):
    return started(task("items"), *tasks, groups=(GroupSpec(group_id="g", expand=(length,)),))


def test_related_indexes():
    assert related_indexes(1, count=3, other_count=3, shared=3) == range(1, 2)
    assert related_indexes(1, count=3, other_count=6, shared=3) == range(2, 4)
    assert related_indexes(5, count=6, other_count=3, shared=3) == range(2, 3)
    assert related_indexes(2, count=3, other_count=4, shared=1) == range(4)


@pytest.mark.parametrize(
    ("expand", "count"),
    [
        ((ITEMS,), 3),
        ((ITEMS, FixedLength(2)), 6),
        ((ZipLength((ITEMS, FixedLength(2))),), 2),
        ((ZipLength((ITEMS, FixedLength(5)), longest=True),), 5),
        ((ConcatLength((ITEMS, FixedLength(2))),), 5),
    ],
)
def test_the_placeholder_gives_way_to_the_instances(expand, count):
    bench = started(task("items"), task("m", "items", expand=expand))
    assert bench.states() == {"items": "running", "m": None}
    bench.end("items", output_length=3)
    assert bench.states() == {"items": "success", **{f"m[{i}]": "running" for i in range(count)}}


@pytest.mark.parametrize(
    ("ending", "length", "rule", "state", "cause"),
    [
        ("success", 0, "all_success", "skipped", "no items"),
        ("success", None, "all_success", "upstream_failed", "returned no list"),
        ("success", MAX_MAP_LENGTH + 1, "all_success", "failed", "the limit is 1,000,000"),
        ("failed", None, "all_success", "upstream_failed", "items failed"),
        ("failed", None, "all_done", "upstream_failed", "items, which failed"),
        ("skipped", None, "all_success", "skipped", "items, which was skipped"),
    ],
)
def test_a_task_that_cannot_expand_ends_as_its_placeholder(ending, length, rule, state, cause):
    bench = started(task("items"), task("m", "items", rule, expand=(ITEMS,)))
    bench.end("items", ending, output_length=length)
    assert bench.row("m").state == state
    assert cause in bench.row("m").cause


def test_mapping_over_a_mapped_task_counts_the_instances_that_returned():
    bench = started(task("items", expand=(FixedLength(3),)), task("m", "items", expand=(ITEMS,)))
    for index in (0, 2):
        bench.end(f"items[{index}]", xcoms={RETURN_VALUE: Value("json", b"1")})
    bench.restart()
    bench.end("items[1]")
    assert bench.running() == ["m[0]", "m[1]"]


@pytest.mark.parametrize("length", [ITEMS, FixedLength(3)])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        pytest.param("one_failed", ["success", "skipped", "skipped"], id="airflow-34023"),
        pytest.param(
            "none_failed_min_one_success", ["upstream_failed", "success", "success"], id="airflow-69377"
        ),
    ],
)
def test_a_rule_in_a_mapped_group_works_for_each_item(length, rule, expected):
    bench = in_group(
        task("div", "items", group_id="g"), task("rep", "div", rule, group_id="g"), length=length
    )
    bench.end("items", output_length=3)
    bench.end("div[0]", "failed")
    bench.finish()
    assert (states_of(bench, "div"), states_of(bench, "rep")) == (["failed", "success", "success"], expected)


def test_a_branch_in_a_group_skips_its_own_item_even_of_a_task_not_yet_expanded():
    bench = in_group(
        task("slow"),
        task("branch", "items", group_id="g"),
        task("work", "branch slow", group_id="g"),
        task("after", "branch"),
    )
    bench.end("items", output_length=2)
    bench.end("branch[1]", skips=("work", "after"))
    assert states_of(bench, "work") == [None]
    bench.restart()
    bench.finish()
    assert (states_of(bench, "work"), states_of(bench, "after")) == (["success", "skipped"], ["success"])


def test_an_empty_group_is_skipped_whole():
    bench = in_group(
        task("a", "items", group_id="g"), task("b", "a", "all_done", group_id="g"), task("c", "b")
    )
    bench.end("items", output_length=0)
    assert bench.states() == {"items": "success", "a": "skipped", "b": "skipped", "c": "skipped"}


def test_nested_groups_fan_out_and_in_for_each_outer_item():
    groups = (
        GroupSpec(group_id="outer", expand=(FixedLength(2),)),
        GroupSpec(group_id="plain", parent_id="outer"),
        GroupSpec(group_id="inner", parent_id="plain", expand=(FixedLength(2),)),
    )
    tasks = task("a", group_id="outer"), task("b", "a", group_id="inner"), task("c", "b", group_id="plain")
    bench = started(*tasks, groups=groups)
    bench.end("a[1]")
    assert bench.running() == ["a[0]", "b[2]", "b[3]"]
    bench.end("b[2]")
    bench.end("b[3]")
    assert bench.running() == ["a[0]", "c[1]"]


def test_two_wide_tasks_in_a_row_cost_their_sum_and_not_their_product(monkeypatch):
    looks = []
    decide = flow._decide
    monkeypatch.setattr(flow, "_decide", lambda instance: looks.append(None) or decide(instance))
    width = 5_000
    bench = Bench(slots=8, validate=False)
    bench.trigger(dag(task("a", expand=(FixedLength(width),)), task("b", "a", expand=(FixedLength(width),))))
    bench.finish()
    assert (bench.run().state, len(bench.launches)) == ("success", 2 * width)
    assert len(looks) <= 5 * width


@pytest.mark.parametrize(("ending", "state"), [("skipped", "skipped"), ("failed", "upstream_failed")])
@pytest.mark.parametrize("rule", ["all_done", "all_skipped", "all_failed"])
def test_whatever_its_rule_a_task_ends_with_the_source_of_its_items(rule, ending, state):
    bench = started(task("items"), task("work", "items", rule, expand=(OutputLength("items"),)))
    bench.end("items", ending)
    assert bench.states()["work"] == state


def test_a_hundred_thousand_instances_run_and_are_gathered():
    bench = Bench(slots=64, validate=False)
    bench.trigger(dag(task("items"), task("m", "items", expand=(ITEMS,)), task("total", "m")))
    bench.end("items", output_length=100_000)
    bench.finish()
    assert (bench.run().state, len(bench.launches)) == ("success", 100_002)


@pytest.mark.parametrize(("before_items", "state"), [("gate", "upstream_failed"), ("", "success")])
def test_a_rule_that_is_met_before_the_items_exist_fails_only_where_it_must_in_airflow(before_items, state):
    bench = started(
        task("gate"), task("items", before_items), task("m", "gate items", "one_success", expand=(ITEMS,))
    )
    bench.end("gate")
    bench.end("items", output_length=1)
    bench.finish()
    assert states_of(bench, "m") == [state]
