"""Carries out what users ask."""

from typing import assert_never

from rayflow.engine import approvals
from rayflow.engine.assets import Assets
from rayflow.engine.backfills import Backfills
from rayflow.engine.edits import Edits
from rayflow.engine.parts import Parts
from rayflow.engine.registry import Registry
from rayflow.engine.runs import Runs
from rayflow.engine.schedules import existing
from rayflow.engine.selection import FAILURES
from rayflow.engine.tries import Tries
from rayflow.model import commands as c
from rayflow.model.errors import RayflowError
from rayflow.model.keys import RunKey
from rayflow.model.pools import UNLIMITED
from rayflow.model.records import PoolDropped, RunRecord
from rayflow.model.schedule import Custom
from rayflow.model.spec import DEFAULT_POOL
from rayflow.model.states import RunState
from rayflow.timetables.manual import manual_interval


class Commands:
    def __init__(
        self,
        parts: Parts,
        tries: Tries,
        registry: Registry,
        runs: Runs,
        edits: Edits,
        assets: Assets,
        backfills: Backfills,
    ) -> None:
        self._clock, self._journal, self._archive, self._versions, _ = parts
        self._tries = tries
        self._registry = registry
        self._runs = runs
        self._edits = edits
        self._assets = assets
        self._backfills = backfills

    def obey(self, command_id: int, command: c.Command) -> None:
        """Raises `RayflowError`, having changed nothing, if the command is refused."""
        match command:
            case c.TriggerRun():
                self._trigger(command)
            case c.CancelRun():
                self._runs.cancel(command.key, command.cause)
            case c.SyncFiles():
                self._registry.sync(command)
            case c.PauseDag():
                self._registry.pause(command.dag_id, command.paused)
            case c.DeleteDag():
                self._delete(command.dag_id)
            case c.SetPool():
                self._journal.history.append(command.pool)
                self._set_pool(command.pool.name, command.pool.slots, command.pool.include_deferred)
            case c.DeletePool():
                self._journal.history.append(PoolDropped(command.name))
                self._set_pool(command.name, UNLIMITED if command.name == DEFAULT_POOL else None)
            case c.ClearTasks():
                self._edits.check(key for key, _ in command.choices)
                for key, choice in command.choices:
                    self._edits.clear_across_dags(key, choice, command.version_id, caller=command.caller)
            case c.SetTaskStates():
                self._edits.check(key for key, _ in command.choices)
                for key, choice in command.choices:
                    self._edits.mark(key, choice, command.state, caller=command.caller)
            case c.SetRunState():
                self._edits.end_run(command.key, command.state)
            case c.StartBackfill():
                self._backfills.start(command_id, command.backfill)
            case c.CancelBackfill():
                self._backfills.cancel(command.backfill_id)
            case c.ReportAsset():
                self._assets.emit(command.emission, None)
            case c.Respond():
                run = self._runs.get(command.key.run)
                self._tries.waits.wake(*approvals.answer(run, command, self._clock.now))
            case c.TakeOver():
                self._take_over(command)
            case _:
                assert_never(command)

    def _trigger(self, command: c.TriggerRun) -> None:
        if command.if_exists == "ignore" and self._archive.run(command.key):
            return
        run = self._manual_run(command)
        other = None if command.if_exists == "ignore" else existing(self._archive, [run])[0]
        if other is None:
            self._runs.create(run)
            self._runs.get(run.key)
        elif command.if_exists != "refuse":
            choice = c.Choice(states=FAILURES if command.if_exists == "clear_failed" else None)
            self._edits.clear(other.key, choice, caller=command.caller)
        else:
            date = "" if other.key == run.key else " for that logical date"
            raise RayflowError(
                f'{c.RUN_EXISTS}: "{run.key.dag_id}" has the run "{other.key.run_id}"{date}; '
                "clear that one to run it again"
            )

    def _manual_run(self, command: c.TriggerRun) -> RunRecord:
        spec = self._versions[command.version_id].spec
        if spec.allowed_run_types is not None and command.run_type not in spec.allowed_run_types:
            raise RayflowError(
                f'the DAG "{spec.dag_id}" takes no {command.run_type} runs: see its allowed_run_types'
            )
        start, end, timetable = (
            command.data_interval_start,
            command.data_interval_end,
            spec.schedule.timetable,
        )
        if command.logical_date and start is None and not isinstance(timetable, Custom):
            try:
                interval = manual_interval(timetable, command.logical_date)
            except (ValueError, OverflowError) as error:
                raise RayflowError(
                    f"the schedule has no interval for {command.logical_date}: {error}"
                ) from None
            start, end = interval.start, interval.end
        return RunRecord(
            key=command.key,
            version_id=command.version_id,
            airflow_version=spec.airflow_version,
            run_type=command.run_type,
            state=RunState.QUEUED,
            run_after=command.run_after,
            logical_date=command.logical_date,
            data_interval_start=start,
            data_interval_end=end,
            conf=command.conf,
            queued_at=self._clock.now,
            partition_key=command.partition_key,
            caller=command.caller,
        )

    def _take_over(self, command: c.TakeOver) -> None:
        self._registry.take_over(command)
        for run_id in command.unfinished:
            self._edits.carry_on(RunKey(command.dag_id, run_id))
        self._assets.take_over(self._registry[command.dag_id], command.queued)

    def _delete(self, dag_id: str) -> None:
        if busy := next(
            (key for key in (*self._runs.active, *self._runs.unopened) if key.dag_id == dag_id), None
        ):
            raise RayflowError(f'the run "{busy.run_id}" of "{dag_id}" has not ended; cancel it first')
        self._registry.delete(dag_id)
        self._assets.forget(dag_id)
        self._backfills.forget(dag_id)

    def _set_pool(self, name: str, slots: int | None, include_deferred: bool = False) -> None:
        counting = self._tries.claims.pools_counting_deferred
        (counting.add if include_deferred else counting.discard)(name)
        self._tries.claims.set_pool(name, slots)
        for run in self._runs.active.values():
            self._tries.reconsider(run, name)
