"""Files of Variables and Connections, in JSON, YAML or `KEY=value` lines, as Airflow exports them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rayflow.model.errors import RayflowError
from rayflow.model.secrets import Secret
from rayflow.sdk.backends.base import BaseSecretsBackend
from rayflow.sdk.connections import FIELDS, Connection
from rayflow.sdk.exceptions import AirflowException

FORMATS = {"json": "json", "yaml": "yaml", "yml": "yaml", "env": "env"}
_LARGEST_FILE = 64 << 20


def format_of(file: Path) -> str:
    suffix = file.name.rpartition(".")[2].lower()
    if suffix not in FORMATS:
        raise RayflowError(f"the format of {file} is not known; end its name in .json, .yaml or .env")
    return FORMATS[suffix]


def read_variables(file: Path) -> list[Secret]:
    variables = []
    for key, value in read_entries(file).items():
        description = None
        if isinstance(value, dict) and "value" in value and value.keys() <= {"value", "description"}:
            value, description = value["value"], value.get("description")
        text = value if isinstance(value, str) else json.dumps(value, indent=2)
        variables.append(Secret("variable", key, text, None if description is None else str(description)))
    return variables


def read_connections(file: Path) -> list[Connection]:
    try:
        return [checked(_connection(conn_id, value)) for conn_id, value in read_entries(file).items()]
    except AirflowException as error:
        raise RayflowError(f"{file}: {error}") from None


def checked(connection: Connection) -> Connection:
    """Refuse to store what no hook could use."""
    name = f"Connection {connection.conn_id!r}"
    for field in FIELDS:
        if field != "port" and not isinstance(getattr(connection, field), str | None):
            raise AirflowException(f"the {field} of {name} is not text; put it in quotes")
    if not re.fullmatch(r"[\w+.]*", connection.conn_type or "", re.ASCII):
        raise AirflowException(f"the type of {name} is not a plain word; remove any quotes or spaces")
    if not 0 <= (connection.port or 0) <= 65535:
        raise AirflowException(f"the port of {name} is not between 1 and 65535")
    return connection


def _connection(conn_id: str, value: Any) -> Connection:
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, str):
        connection = Connection.parse(value, conn_id)
        if not connection.conn_type and not value.lstrip().startswith(("{", "//")):
            raise AirflowException(f"Connection {conn_id!r} is neither JSON nor a URI such as type://host")
        if re.search(r"\s#", value) and not value.lstrip().startswith("{"):
            raise AirflowException(
                f"Connection {conn_id!r} has a comment after its URI; give that its own line"
            )
        return connection
    if not isinstance(value, dict):
        raise AirflowException(f"Connection {conn_id!r} should be a URI, or an object of its fields")
    if value.get("conn_id", conn_id) != conn_id:
        raise AirflowException(f"Connection {conn_id!r} has another conn_id among its fields; remove that")
    if "extra" not in value:
        value = {"extra" if name == "extra_dejson" else name: item for name, item in value.items()}
    return Connection.from_fields(value, conn_id)


def read_entries(file: Path, file_format: str | None = None) -> dict[str, Any]:
    """What the file gives for each name. No error quotes the file, since it may hold secrets."""
    parse = {"json": _from_json, "yaml": _from_yaml, "env": _from_lines}[file_format or format_of(file)]
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE >> 20} MiB; split it")
        entries = parse(text)
    except UnicodeError:
        raise RayflowError(f"{file} is not UTF-8 text; save it as that") from None
    except (OSError, ValueError, RecursionError) as error:
        raise RayflowError(f"{file} cannot be read: {error}") from None
    if not isinstance(entries, dict):
        raise RayflowError(f"{file} should hold one object, with an entry for each name")
    return entries


def _once_each(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    entries = list(pairs)
    if repeated := [key for key, count in Counter(key for key, _ in entries).items() if count > 1]:
        raise ValueError(f"it has {repeated[0]!r} more than once; remove one")
    return dict(entries)


def _from_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_once_each)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON, at line {error.lineno}: {error.msg}") from None


def _from_yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """Names and dates stay as they are written."""

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            _once_each((str(key.value), None) for key, _ in node.value)
            self.flatten_mapping(node)
            return {str(key.value): self.construct_object(value, deep) for key, value in node.value}

    for tag in ("timestamp", "binary"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node: node.value)
    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"it is not valid YAML{f', at line {mark.line + 1}' if mark else ''}") from None


def _from_lines(text: str) -> dict[str, str]:
    def pairs() -> Iterator[tuple[str, str]]:
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                key, equals, value = line.partition("=")
                if not equals or len(key.split()) != 1 or key != key.rstrip():
                    raise ValueError(f"line {number} is not of the form name=value")
                yield key.strip(), value

    return _once_each(pairs())


class LocalFilesystemBackend(BaseSecretsBackend):
    def __init__(
        self, variables_file_path: str | None = None, connections_file_path: str | None = None
    ) -> None:
        self._variables = variables_file_path
        self._connections = connections_file_path

    def get_connection(self, conn_id: str, team_name: str | None = None) -> Connection | None:
        connections = read_connections(Path(self._connections)) if self._connections else []
        return next((one for one in connections if one.conn_id == conn_id), None)

    def get_variable(self, key: str) -> str | None:
        variables = read_variables(Path(self._variables)) if self._variables else []
        return next((one.text for one in variables if one.key == key), None)
