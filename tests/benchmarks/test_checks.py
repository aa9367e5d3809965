import json

import pytest

import rayflow
from benchmarks import report
from benchmarks.processes import BenchmarkError
from benchmarks.shapes import CHAIN, MAPPED, SHAPES, SQL_CHAIN
from benchmarks.workloads import Workload


def signing(ledger, value=None):
    def run(workload):
        with workload.ledger.open("a") as file:
            file.write(ledger.replace("\n", f" {value}\n"))
        return 1.5

    return run


def test_each_honest_run_gives_its_time(tmp_path):
    (workload,) = Workload.write(CHAIN, [3], tmp_path)
    assert [workload.checked(signing("0 10\n1 11\n2 12\n")) for _ in range(2)] == [1.5, 1.5]


@pytest.mark.parametrize(
    ("ledger", "problem"),
    [
        ("", "0 of 3 tasks ran"),
        ("0 10\n1 11\n1 12\n2 13\n", "4 times in all"),
        ("0 10\n1 10\n2 12\n", "shared 2 processes"),
        ("0 10\n2 11\n1 12\n", "before its upstream"),
    ],
)
def test_a_run_that_cut_a_corner_gives_no_figure(tmp_path, ledger, problem):
    with pytest.raises(BenchmarkError, match=problem):
        Workload.write(CHAIN, [3], tmp_path)[0].checked(signing(ledger))


def test_a_wrong_value_gives_no_figure(tmp_path):
    with pytest.raises(BenchmarkError, match="task 1 came to 0, not 1"):
        Workload.write(MAPPED, [3], tmp_path)[0].checked(signing("0 10\n1 11\n2 12\n", value=0))


@pytest.mark.parametrize("name", [name for name in SHAPES if name != SQL_CHAIN.name])
def test_each_shapes_file_does_what_its_check_expects(tmp_path, name):
    def run(workload):
        dags = rayflow.load(workload.file)
        return sum(dags[dag_id].test().state == "success" for dag_id in workload.dags)

    (workload,) = Workload.write(SHAPES[name], [10], tmp_path)
    assert workload.checked(run, fresh_processes=False) == len(workload.dags)


def test_ratios_are_of_medians_and_point_the_same_way_for_times_and_rates(tmp_path):
    results = [
        report.Result("rayflow", "chain", "ms", [10, 9]),
        report.Result("airflow", "chain", "ms", [200]),
        report.Result("rayflow", "chain", "ms", [50]),
        report.Result("rayflow", "fan-out", "tasks/s", [3], higher_is_better=True),
        report.Result("airflow", "fan-out", "tasks/s", [6], higher_is_better=True),
    ]
    results = report.pooled(results)
    assert list(report.tabulate(results).columns[-1].cells) == ["", "20.0x", "", "0.5x"]
    saved = json.loads(report.save(results, {}, tmp_path).read_text())
    assert saved["results"][0]["samples"] == [10, 9, 50]
