"""The constants of `airflow.settings`. Each is read when it is used."""

from typing import Any

from rayflow.sdk.configuration import airflow_home, conf
from rayflow.sdk.timezone import default_zone

DEFAULT_LOGGING_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {},
    "handlers": {},
    "loggers": {},
}


def get_airflow_home() -> str:
    return str(airflow_home())


def __getattr__(name: str) -> Any:
    match name:
        case "AIRFLOW_HOME":
            return get_airflow_home()
        case "DAGS_FOLDER" | "PLUGINS_FOLDER":
            return conf.get("core", name)
        case "BASE_LOG_FOLDER" | "LOGGING_LEVEL":
            return conf.get("logging", name)
        case "TIMEZONE":
            return default_zone()
        case "get" | "getint" | "getfloat" | "getboolean" | "getsection" | "has_option":
            return getattr(conf, name)
    raise AttributeError(name)
