"""`rayflow pools ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from rayflow.cli.consent import confirm, counted, report
from rayflow.cli.options import Yes, session
from rayflow.cli.output import Format, Output, Row, note, show
from rayflow.model.errors import RayflowError

if TYPE_CHECKING:
    from rayflow.client.pools import PoolUsage

app = typer.Typer()


class _Exported(msgspec.Struct):
    slots: int
    description: str | None = None
    include_deferred: bool = False


def _row(pool: "PoolUsage") -> Row:
    return {
        "pool": pool.name,
        "slots": pool.slots,
        "used": pool.used,
        "waiting": pool.waiting,
        "description": pool.description,
        "include_deferred": pool.include_deferred,
    }


@app.command("list")
def list_pools(output: Output = Format.TABLE) -> None:
    """List the pools, with the slots in use and the tasks that wait."""
    from rayflow.client import pools

    show(output, [_row(pool) for pool in pools.list_pools(session())])


@app.command()
def get(pool: str, output: Output = Format.TABLE) -> None:
    """Show one pool."""
    from rayflow.client.pools import get_pool

    show(output, [_row(get_pool(session(), pool))])


# Otherwise -1 would be read as a flag.
@app.command("set", context_settings={"ignore_unknown_options": True})
def set_pool(
    pool: str,
    slots: Annotated[int, typer.Argument(help="-1 is no limit.")],
    description: Annotated[str | None, typer.Argument()] = None,
    include_deferred: Annotated[bool | None, typer.Option(help="A deferred task keeps its slots.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Create or resize a pool. -1 slots is no limit."""
    from rayflow.client import pools

    if flag := next((one for one in (pool, description) if one and one.startswith("--")), None):
        raise typer.BadParameter(f"there is no option {flag}")
    report(pools.set_pool(session(), pool, slots, description, include_deferred))
    get(pool, output)


@app.command()
def delete(pool: str, yes: Yes = False, output: Output = Format.TABLE) -> None:
    """Delete a pool. It asks first if a DAG uses it, since those tasks then wait."""
    from rayflow.client import dags, pools

    row = _row(pools.get_pool(session(), pool))
    users = [{"dag_id": dag.dag_id} for dag in dags.list_dags(session()) if pool in dag.pools]
    confirm(f"Delete {pool}, which is used by {counted(len(users), 'DAG')}?", users, yes or not users)
    report(pools.delete_pool(session(), pool), f"Deleted {pool}.")
    show(output, [row])


@app.command("import")
def import_pools(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Create or resize the pools of a JSON file, such as Airflow exports."""
    from rayflow.client import pools
    from rayflow.sdk.backends.files import read_entries

    given = {}
    for name, fields in read_entries(file, "json").items():
        try:
            given[name] = msgspec.convert(fields, _Exported, strict=False)
        except msgspec.ValidationError as error:
            raise RayflowError(f'{file}: the pool "{name}" is not like {{"slots": 4}}: {error}') from None
        pools.check_pool(name, given[name].slots)
    receipts = [
        pools.set_pool(session(), name, pool.slots, pool.description, pool.include_deferred)
        for name, pool in given.items()
    ]
    if receipts:
        report(receipts[-1], f"Imported {counted(len(given), 'pool')}.")


@app.command("export")
def export_pools(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Write the pools to a JSON file."""
    from rayflow.client import pools

    found = {
        pool.name: _Exported(pool.slots, pool.description, pool.include_deferred)
        for pool in pools.list_pools(session())
    }
    file.write_bytes(msgspec.json.format(msgspec.json.encode(found)) + b"\n")
    note(f"Exported {counted(len(found), 'pool')}.")
