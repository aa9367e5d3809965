"""What the services write to standard error. The logs of tasks are another matter."""

import json
import logging
from datetime import UTC, datetime

from rayflow.settings import Settings


def configure_logging(settings: Settings, service: str) -> None:
    handler = logging.StreamHandler()
    plain = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonLines(service) if settings.log_format == "json" else plain)
    logging.basicConfig(handlers=[handler])
    logging.getLogger("rayflow").setLevel(logging.INFO)


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)
