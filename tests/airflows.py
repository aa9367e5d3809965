"""Real Airflow 2 and 3, each in an environment of its own. `python -m tests.airflows` installs both."""

import subprocess
import sys
from pathlib import Path

VERSIONS = {"2": "2.11.2", "3": "3.3.2"}


class AirflowMissingError(RuntimeError):
    pass


def environment(major: str) -> Path:
    return Path.home() / ".cache" / "rayflow" / "peers" / f"airflow-{VERSIONS[major]}"


def package(major: str) -> Path:
    """The folder of the installed `airflow` package."""
    for found in environment(major).glob("lib/python*/site-packages/airflow"):
        return found
    raise AirflowMissingError(f"Airflow {VERSIONS[major]} is not installed; run: python -m tests.airflows")


def install(major: str) -> Path:
    """With the packages already there, uv has nothing to do and needs no network."""
    # This project's own uv settings would leave Airflow out.
    uv, folder = [sys.executable, "-m", "uv", "--quiet", "--no-config"], environment(major)
    if not (folder / "bin" / "python").exists():
        # Airflow 2 runs on nothing newer than 3.12.
        python = sys.executable if major == "3" or sys.version_info < (3, 13) else "3.12"
        subprocess.run([*uv, "venv", "--allow-existing", "--python", python, folder], check=True)
    packages = [f"apache-airflow=={VERSIONS[major]}", "asyncpg", "psycopg2-binary", "time-machine"]
    packages += ["virtualenv"] if major == "2" else []
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *packages], check=True)
    return folder


if __name__ == "__main__":
    for each in VERSIONS:
        print(install(each))
