"""Reads the database of an Airflow installation. Nothing here writes to it."""

from rayflow.store.airflow.database import AirflowDatabase
from rayflow.store.airflow.history import History
from rayflow.store.airflow.inventory import Inventory

__all__ = ["AirflowDatabase", "History", "Inventory"]
