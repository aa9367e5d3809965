import pytest
import time_machine

from tests.differential import examples, recordings

RECORDED = {major: recordings.read(major, "examples") for major in "23"}


@pytest.mark.parametrize("major", "23")
def test_every_example_is_recorded(major):
    assert RECORDED[major].keys() == examples.files(major).keys(), "python -m tests.differential record"


@pytest.mark.parametrize(("major", "name"), [(major, name) for major in "23" for name in RECORDED[major]])
def test_an_example_has_airflows_graphs_and_states(major, name):
    found = examples.differences(major, name, RECORDED[major][name])
    if name in examples.REFUSED:
        assert "add_partitions" in found.pop()
    assert found == []


@pytest.mark.parametrize("stem", ["example_branch_datetime_operator", "example_branch_day_of_week_operator"])
@time_machine.travel("2031-07-14 20:00+00:00")
def test_an_example_that_reads_the_clock_agrees_on_a_monday_evening_too(stem):
    name = f"example_dags/{stem}.py"
    assert examples.differences("2", name, RECORDED["2"][name]) == []
