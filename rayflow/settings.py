"""The settings: flags first, then `RAYFLOW_*` variables, then `rayflow.toml` in the home."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from rayflow.model.dialects import AirflowVersion, version_from_setting
from rayflow.model.errors import RayflowError

_PREFIX = "RAYFLOW_"
_NOT_SETTINGS = ("RAYFLOW_CONN_", "RAYFLOW_VAR_")
_DEFAULT_HOME = "~/rayflow"
_POSTGRES_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg2")
_MIB = 1024 * 1024
# People leave `@` and `/` in a password unescaped, which a URL parser would take for its end.
_PASSWORD = re.compile(r"(?P<user>^[^/]*//[^:/]*:)(?P<password>[^@]*(?:@[^@/?]*)*)@")
_PASSWORD_OPTION = re.compile(r"(?<=password=)[^&]*")


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()


def _normalise_url(url: str) -> str:
    parts = re.fullmatch(r"([\w+]+)://(.*)", url.strip())
    if parts is None:
        raise ValueError("it is not a URL such as postgresql://user:password@host/database")
    scheme, rest = parts[1].lower(), parts[2]
    if scheme in _POSTGRES_SCHEMES:
        url = f"postgresql://{rest}"
        return _PASSWORD.sub(lambda found: f"{found['user']}{found['password'].replace('@', '%40')}@", url)
    if scheme != "sqlite":
        raise ValueError(f"{scheme} is not supported; use Postgres (postgresql://) or SQLite (sqlite:///)")
    if not rest.startswith("/") or rest in ("/", "/:memory:"):
        raise ValueError("SQLite needs a file, as in sqlite:////var/lib/rayflow/rayflow.db")
    return f"sqlite:///{_absolute(rest[1:])}"


def _from_json(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


_Folder = Annotated[Path, AfterValidator(_absolute)]
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Size = Annotated[ByteSize, Field(gt=0), AfterValidator(int)]


class Settings(BaseModel):
    """Made by `load_settings`. `Settings(...)` holds its arguments and the defaults, and reads nothing."""

    model_config = ConfigDict(frozen=True, validate_default=True, extra="forbid", hide_input_in_errors=True)

    home: _Folder = Field(Path(_DEFAULT_HOME), description="The folder of rayflow.toml and of local state.")
    database_url: Annotated[str, AfterValidator(_normalise_url)] = Field(
        "", repr=False, description="Postgres 14 or newer, or SQLite. By default, rayflow.db in the home."
    )
    fernet_key: str | None = Field(
        None,
        repr=False,
        description="Encrypts stored secrets; several with commas, newest first. By default, the home's.",
    )
    dags_folder: _Folder = Field(Path(), description="The DAG files. By default, dags in the home.")
    dags_git_url: str | None = Field(
        None,
        repr=False,
        description="A git repository to take the DAG files from, instead of the DAG folder.",
    )
    dags_git_ref: str = Field("HEAD", description="Its branch, tag or commit.")
    dags_git_subdir: str = Field("", description="The DAG folder within it.")
    dags_git_interval: _Seconds = Field(60, description="Seconds between two looks at the repository.")
    dags_paused_at_creation: bool = Field(True, description="Whether a new DAG starts paused, as in Airflow.")
    parallelism: int | None = Field(
        None, gt=0, description="Running tasks in all. By default 32 when local, and no limit on a cluster."
    )
    node_slots: int = Field(32, gt=0, description="Running tasks on each node, whatever its core count.")
    airflow_version: Annotated[AirflowVersion | None, BeforeValidator(version_from_setting)] = Field(
        None, description="2 or 3: the Airflow that DAG files were written for, unless they prove another."
    )
    max_log_size: _Size = Field(
        ByteSize(100 * _MIB), description="The most that is kept of a try's log, in bytes or as in 100MiB."
    )
    max_value_size: _Size = Field(
        ByteSize(16384 * _MIB), description="The largest value that a task may return or push."
    )
    max_node_values: _Size = Field(
        ByteSize(16384 * _MIB), description="The disk that a node's spare copies of large values may take."
    )
    storage_url: str | None = Field(
        None, repr=False, description="An fsspec URL that every node reaches, for large values and logs."
    )
    max_task_memory: _Size | None = Field(
        None, description="A task that takes more is ended. By default, nine tenths of its node's memory."
    )
    load_timeout: _Seconds = Field(30, description="Seconds that a DAG file may take to load.")
    load_memory: _Size = Field(
        ByteSize(4096 * _MIB), description="The memory that loading a DAG file may take."
    )
    reload_interval: _Seconds = Field(
        30,
        description="The least seconds before a DAG file is loaded again though nothing was seen to change.",
    )
    drain_timeout: float = Field(
        20, ge=0, allow_inf_nan=False, description="Seconds that running tasks get to end when rayflow stops."
    )
    kill_grace: float = Field(
        5, ge=0, allow_inf_nan=False, description="Seconds between asking a task to stop and killing it."
    )
    lease: _Seconds = Field(30, description="Seconds that a task runs on once its node has lost contact.")
    leader_lease: _Seconds = Field(6, description="Seconds of a scheduler's silence before another leads.")
    queued_timeout: _Seconds = Field(
        1200, description="Seconds that a task waits on a cluster while no node has what it asks for."
    )
    log_format: Literal["text", "json"] = Field("text", description="That of the services' own logs.")
    web_host: str = Field("127.0.0.1", description="The address that the web UI listens on.")
    web_port: int = Field(8080, gt=0, lt=65536, description="Its port.")
    base_url: str | None = Field(
        None, pattern=r"^https?://[^\s?#]+$", description="Its address behind a proxy, with any path prefix."
    )
    ray_dashboard_url: str | None = Field(
        None, pattern=r"^https?://[^\s?#]+$", description="Where browsers reach the Ray dashboard, for links."
    )
    api_url: str | None = Field(
        None, pattern=r"^https?://[^\s?#@]+$", description="A web server for commands to work through."
    )
    api_token: str | None = Field(None, repr=False, description="The API token that they use there.")
    admin_password: str | None = Field(
        None,
        repr=False,
        description="That of the first user, admin. By default one is made up and shown once.",
    )
    session_lifetime: _Seconds = Field(86400, description="Seconds that a log-in lasts.")
    oidc_issuer: str | None = Field(None, description="An OpenID Connect provider, for single sign-on.")
    oidc_client_id: str = Field("", description="rayflow's id at that provider.")
    oidc_client_secret: str | None = Field(None, repr=False, description="rayflow's secret there.")
    oidc_scope: str = Field("openid profile email", description="What to ask it for.")
    oidc_roles_claim: str = Field("groups", description="The claim that lists a user's groups.")
    oidc_roles: Annotated[Mapping[str, str], BeforeValidator(_from_json)] = Field(
        {}, description='The role that each group gives, as in {"data-team": "Op"}.'
    )

    def __hash__(self) -> int:
        return hash((self.home, self.database_url))

    @property
    def shown_database_url(self) -> str:
        """The URL with no password in it, for messages."""
        return _PASSWORD_OPTION.sub("***", _PASSWORD.sub(r"\g<user>***@", self.database_url))

    @property
    def url_for_links(self) -> str | None:
        """The web UI's address for alerts. `None` leaves that to `airflow.cfg`."""
        has_port = "web_port" in self.model_fields_set
        return self.base_url or (f"http://localhost:{self.web_port}" if has_port else None)

    @model_validator(mode="before")
    @classmethod
    def _default_to_home(cls, given: dict[str, Any]) -> dict[str, Any]:
        home = _absolute(given.get("home", _DEFAULT_HOME))
        return {"database_url": f"sqlite:///{home / 'rayflow.db'}", "dags_folder": home / "dags", **given}


# Not pydantic-settings, which passes over unknown variables and cannot say where a bad value came from.
class _Given(NamedTuple):
    field: str
    value: object
    source: str


def load_settings(**flags: object) -> Settings:
    """Read the settings. A flag that is `None` and a variable that is empty count as not given."""
    given = {entry.field: entry for entry in (*_from_environment(), *_from_flags(flags))}
    home = _absolute(str(given["home"].value) if "home" in given else _DEFAULT_HOME)
    given = {entry.field: entry for entry in _from_file(home / "rayflow.toml")} | given
    values: dict[str, Any] = {field: entry.value for field, entry in given.items()}
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        entry = given[str(first["loc"][0])]
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        shown = (
            " is not valid"
            if entry.field.endswith(("_url", "_key", "_password", "_secret", "_token"))
            else f" cannot be {entry.value!r}"
        )
        raise RayflowError(f"{entry.source}{shown}: {problem}") from None


def _from_flags(flags: dict[str, object]) -> Iterator[_Given]:
    for field, value in flags.items():
        _check_known(field, Settings.model_fields, field)
        if value is not None:
            yield _Given(field, value, f"--{field.replace('_', '-')}")


def _from_environment() -> Iterator[_Given]:
    fields = {_PREFIX + field.upper(): field for field in Settings.model_fields}
    for name, value in os.environ.items():
        if name.startswith(_PREFIX) and not name.startswith(_NOT_SETTINGS):
            _check_known(name, fields, f"the variable {name}")
            if value:
                yield _Given(fields[name], value, name)


def _from_file(file: Path) -> Iterator[_Given]:
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return
    except UnicodeError:
        raise RayflowError(f"{file} is not UTF-8 text; save it as that") from None
    except (OSError, ValueError) as error:
        raise RayflowError(f"{file} cannot be read: {error}") from None
    for field, value in table.items():
        source = f"{field} in {file}"
        _check_known(field, Settings.model_fields, source)
        if field == "home":
            raise RayflowError(f"{source} cannot move the home that it lies in; set RAYFLOW_HOME instead")
        if field == "dags_folder" and isinstance(value, str):
            value = file.parent / Path(value).expanduser()
        yield _Given(field, value, source)


def _check_known(name: str, known: Iterable[str], source: str) -> None:
    spellings = {spelling.lower(): spelling for spelling in known}
    if name not in spellings.values():
        [nearest] = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0)
        raise RayflowError(f"{source} is not a setting; the nearest is {spellings[nearest]}")
