"""Moves all that is encrypted to the newest key. At every step, all of it can still be read."""

from typing import Any

from sqlalchemy import Column, ColumnElement, select, update

from rayflow.store import tables
from rayflow.store.cipher import new_key
from rayflow.store.database import Database
from rayflow.store.values import SEALED


def _encrypted_columns() -> list[tuple[Column[Any], ColumnElement[bool]]]:
    """Each with the rows in which it is encrypted."""
    whole = [(column, column.is_not(None)) for column in (tables.secret.c.encrypted, tables.wait.c.sealed)]
    return [*whole, *((table.c.data, table.c.codec == SEALED) for table in tables.WITH_VALUES)]


def rotate(database: Database) -> int:
    """Makes the new key too, if the keys are in the home. Gives how many values it rewrote."""
    cipher = database.cipher
    owns_keys = cipher.file is not None and cipher.file.exists()
    if owns_keys:
        cipher.replace_keys([new_key(), *cipher.keys()])
    count = sum(_rewrite(database, *each) for each in _encrypted_columns())
    if owns_keys:
        # A writer that read the keys just before they changed may yet commit under the last one.
        cipher.replace_keys(cipher.keys()[:2])
    return count


def _rewrite(database: Database, column: Column[Any], is_encrypted: ColumnElement[bool]) -> int:
    table, cipher, count = column.table, database.cipher, 0
    keys = list(table.primary_key)
    for key in database.fetch(select(*keys).where(is_encrypted)):
        row = [part == value for part, value in zip(keys, key, strict=True)]
        for (old,) in database.fetch(select(column).where(*row, is_encrypted)):
            # A value that has changed meanwhile is under the new key already.
            change = update(table).where(*row, column == old).returning(keys[0])
            count += len(database.change(change.values({column: cipher.encrypt(cipher.decrypt(old))})))
    return count
