"""Which services are alive, by the database's clock."""

from msgspec.structs import asdict
from sqlalchemy import delete, select

from rayflow.model.leader import Service
from rayflow.store import tables
from rayflow.store.database import Database
from rayflow.store.leader import milliseconds_now
from rayflow.store.rows import records_of


class Services:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = milliseconds_now(database)

    def beat(self, service: Service, lease: float, figures: str = "") -> None:
        """It counts as alive for the next `lease` seconds."""
        row = asdict(service) | {"expires_at": self._now + round(lease * 1000), "figures": figures}
        insert = self._database.insert(tables.service).values(row)
        self._database.change(insert.on_conflict_do_update(index_elements=["name"], set_=row))

    def remove(self, name: str) -> None:
        self._database.change(delete(tables.service).where(tables.service.c.name == name))

    def figures(self, name: str) -> str:
        """The service's own metrics as of its last beat, in Prometheus's format."""
        rows = self._database.fetch(select(tables.service.c.figures).where(tables.service.c.name == name))
        return (rows and rows[0].figures) or ""

    def live(self) -> list[Service]:
        columns = tables.service.c
        fields = (columns[name] for name in Service.__struct_fields__)
        query = select(*fields).where(columns.expires_at > self._now).order_by(columns.name)
        return records_of(Service, self._database.fetch(query))
