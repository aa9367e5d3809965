"""Blobs, the state stores, the cache of results, and whether a DAG was ever unpaused."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

instant = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def _create(table: str, owner: list[sa.Column[Any]], *more: sa.Column[Any]) -> None:
    op.create_table(
        table,
        *owner,
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("codec", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary),
        sa.Column("digest", sa.Text),
        sa.Column("blob", sa.Text),
        sa.Column("stored_at", instant, nullable=False),
        sa.Column("expires_at", instant),
        *more,
    )


def _keys(names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names.split()]


def upgrade() -> None:
    op.add_column("xcom", sa.Column("blob", sa.Text))
    op.add_column("service", sa.Column("figures", sa.Text))
    op.add_column("dag", sa.Column("was_unpaused", sa.Boolean, nullable=False, server_default=sa.false()))
    scheduled = "SELECT dag_id FROM dag_run WHERE run_type IN ('scheduled', 'asset_triggered')"
    op.execute(f"UPDATE dag SET was_unpaused = (NOT paused OR dag_id IN ({scheduled}))")
    map_index = sa.Column("map_index", sa.Integer, primary_key=True, autoincrement=False)
    until_success = sa.Column("until_success", sa.Boolean, nullable=False)
    _create("task_state", [*_keys("dag_id run_id task_id"), map_index], until_success)
    _create("asset_state", _keys("name"))
    _create("cached_result", _keys("dag_id task_id"), sa.Column("used_at", instant, nullable=False))
    if op.get_context().dialect.name == "postgresql":
        # To compress a chunk takes several times as long as to write it.
        op.execute("ALTER TABLE value_chunk ALTER COLUMN data SET STORAGE EXTERNAL")
