"""The run's own process is this one, so the figures leave out the seconds that it takes to start one."""

import sys
from pathlib import Path

import dagster
from orders import obey, sign


def make_job(shape, size, ledger):
    def signing(number):
        @dagster.op(name=f"task_{number}", ins={"after": dagster.In(dagster.Nothing)})
        def op() -> dagster.Nothing:
            sign(ledger, number)

        return op

    @dagster.op(out=dagster.DynamicOut())
    def numbers():
        for number in range(size - 1):
            yield dagster.DynamicOutput(number, str(number))

    @dagster.op
    def part(number):
        return sign(ledger, number, [])

    @dagster.op
    def total(values):
        sign(ledger, size - 1, values)

    @dagster.job
    def benchmark():
        if shape == "mapped":
            total(numbers().map(part).collect())
            return
        last = first = signing(0)()
        for number in range(1, size):
            last = signing(number)(after=first if shape == "fan-out" else last)

    return benchmark


def prepare(order):
    job = dagster.build_reconstructable_job(
        Path(__file__).stem,
        make_job.__name__,
        (order.shape, order.size, order.ledger),
        reconstructor_working_directory=str(Path(__file__).parent),
    )
    forkserver = {"preload_modules": ["dagster", "dagster_postgres", "dagster._core.executor.multiprocess"]}
    executor = {"max_concurrent": int(sys.argv[1]), "start_method": {"forkserver": forkserver}}
    config = {
        "execution": {"config": {"multiprocess": executor}},
        "loggers": {"console": {"config": {"log_level": "ERROR"}}},
    }

    def run():
        if not dagster.execute_job(job, dagster.DagsterInstance.get(), run_config=config).success:
            raise SystemExit("the run failed")

    return run


if __name__ == "__main__":
    obey(prepare)
