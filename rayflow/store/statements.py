"""The journal's statements, made from the tables once, so that a commit only fills in values."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from sqlalchemy import Column, Dialect, LargeBinary, Table, TypeDecorator

from rayflow.store.columns import Choice, Instant

Values = Sequence[Any]


class Statement:
    """`head`, then any number of rows, then `tail`."""

    def __init__(self, dialect: Dialect, head: str, columns: Sequence[Column[Any]], tail: str) -> None:
        self.head = head
        self.row = f"({', '.join(['?' if dialect.name == 'sqlite' else '%s'] * len(columns))})"
        self.tail = tail
        self.for_one_row = head + self.row + tail
        self._dialect = dialect
        self._types = [
            (place, column.type)
            for place, column in enumerate(columns)
            if isinstance(column.type, TypeDecorator)
        ]

    def encode(self, rows: Sequence[Values], *, for_json: bool = False) -> list[Values]:
        """JSON's encoder spells choices and instants by itself, and far quicker."""
        columns: list[Iterable[Any]] = list(zip(*rows, strict=True))
        for place, kind in self._types:
            if not (for_json and isinstance(kind, Choice | Instant)):
                columns[place] = map(kind.process_bind_param, columns[place], repeat(self._dialect))
        return list(zip(*columns, strict=True))


class Insert(Statement):
    def __init__(self, dialect: Dialect, table: Table, tail: str) -> None:
        columns = [column for column in table.columns if column is not table.autoincrement_column]
        into = f'INSERT INTO "{table.name}" ({_names(columns)})'
        super().__init__(dialect, f"{into} VALUES ", columns, tail)
        fields = ", ".join(
            f"decode(r->>{place}, 'base64')"
            if isinstance(column.type, LargeBinary)
            else f"(r->>{place})::{column.type.compile(dialect)}"
            for place, column in enumerate(columns)
        )
        self.from_json = f"{into} SELECT {fields} FROM jsonb_array_elements(%s) AS r{tail}"
        """For Postgres. Its one parameter is an array of the rows, each an array."""


class Write(NamedTuple):
    statement: Statement
    rows: Sequence[Values]


def insert_new(dialect: Dialect, table: Table) -> Statement:
    """Insert the rows that are not there yet. They hold every column that the database does not number."""
    return Insert(dialect, table, " ON CONFLICT DO NOTHING")


def upsert(dialect: Dialect, table: Table) -> Statement:
    others = (column.name for column in table.columns if not column.primary_key)
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in others)
    return Insert(dialect, table, f" ON CONFLICT ({_names(table.primary_key)}) DO UPDATE SET {changes}")


def delete(dialect: Dialect, table: Table, key: int | str) -> Statement:
    """Delete by so many of the first columns of the primary key, or by the column of that name."""
    columns = [table.c[key]] if isinstance(key, str) else list(table.primary_key)[:key]
    # SQLite gets its rows one at a time, and would scan the table for an IN.
    test, tail = ("= ", "") if dialect.name == "sqlite" else ("IN (VALUES ", ")")
    return Statement(dialect, f'DELETE FROM "{table.name}" WHERE ({_names(columns)}) {test}', columns, tail)


def _names(columns: Iterable[Column[Any]]) -> str:
    return ", ".join(f'"{column.name}"' for column in columns)
