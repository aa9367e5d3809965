"""Who schedules a DAG after its import. The two systems never both do."""

from typing import NamedTuple

_AGAIN = "then import it again with --unpause"


class Situation(NamedTuple):
    paused_there: bool
    scheduler_there: bool
    """An Airflow scheduler is alive."""
    in_flight: bool
    """Airflow has tasks of the DAG that are running, or are about to."""
    unfinished: int
    """Runs that have not ended in Airflow."""
    other_version: bool
    """The file reads here as the other Airflow, which gives its runs other dates."""
    paused_here: bool | None
    """`None` unless it has moved already: it is unpaused here, or has been."""
    has_run_here: bool
    """It has had a scheduled run here."""
    unpause: bool
    """The user asks for it to be scheduled here, though it is paused in Airflow."""


class Handover(NamedTuple):
    paused: bool
    cause: str = ""
    carries_on: bool = False
    """Its unfinished runs and its queued asset events go on here."""
    warning: str = ""


def decide(now: Situation) -> Handover:
    active_there = now.scheduler_there and not now.paused_there
    if now.paused_here is False:
        warning = "it is unpaused in both Airflow and rayflow, so both run it; pause it in one"
        # What Airflow left unfinished stays so there, long after it has ended here and been cleaned away.
        is_due = now.unpause or not now.has_run_here
        carries_on = is_due and not (active_there or now.in_flight)
        return Handover(False, "", carries_on, warning if active_there else "")
    if now.paused_here and not now.unpause:
        return Handover(True)
    if active_there:
        return Handover(True, f"Airflow still schedules it; pause it there, {_AGAIN}")
    if now.in_flight:
        return Handover(True, f"Airflow is running tasks of it; let them end or mark them there, {_AGAIN}")
    if now.paused_there and not now.unpause:
        cause = "it has unfinished runs in Airflow; to go on with them, import it again with --unpause"
        return Handover(True, cause if now.unfinished else "")
    if now.other_version:
        return Handover(
            True,
            "its file reads as the other Airflow, which gives other dates; check them, then unpause it",
        )
    return Handover(False, carries_on=True)
