"""Looking after the database. Opening a session has already migrated it."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from rayflow.client.dates import When, to_utc
from rayflow.client.session import Session

_JUST_STORED = timedelta(hours=1)
"""Code and large values are stored shortly before anything refers to them."""


def clean(session: Session, before: When, *, dry_run: bool = False) -> dict[str, int]:
    """Remove the runs that ended before then, with their tasks, XComs, logs and history; then what is unused.

    Gives how many rows went, by table. Each DAG keeps the runs that later ones look back at. A dry run does
    not count the versions, events and large values that only the removal of those runs would leave unused.
    """
    moment, upkeep = to_utc(before), session.store.upkeep
    counts = upkeep.clean_runs(moment, dry_run) + upkeep.clean_history(moment, dry_run)
    counts += upkeep.clean_entries(moment, dry_run)
    settled = min(moment, datetime.now(UTC) - _JUST_STORED)
    unclaimed = min(settled, upkeep.settled_until() - _JUST_STORED)
    large = session.store.blobs.remove_unused(unclaimed, upkeep.values_in_use(), dry_run)
    counts += Counter(upkeep.clean_code(settled, dry_run) | {"large_value": large})
    return dict(sorted(counts.items()))


def check(session: Session) -> list[str]:
    """What is damaged. Raises `DatabaseUnavailableError` if the database cannot be read."""
    return session.store.upkeep.problems()
