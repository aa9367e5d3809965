import pickle

import pytest

from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import RayflowError
from rayflow.settings import Settings, load_settings


def refusal(**flags):
    with pytest.raises(RayflowError) as caught:
        load_settings(**flags)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_defaults_lie_in_the_home(home):
    settings = load_settings()
    assert settings.home == home
    assert settings.database_url == f"sqlite:///{home}/rayflow.db"
    assert settings.dags_folder == home / "dags"
    assert (settings.parallelism, settings.airflow_version) == (None, None)
    assert type(settings.max_log_size) is int
    assert all(field.description for field in Settings.model_fields.values())
    assert pickle.loads(pickle.dumps(settings)) == settings


def test_flags_beat_variables_which_beat_the_file(home, monkeypatch):
    (home / "rayflow.toml").write_bytes(
        b'\xef\xbb\xbfparallelism = 1\r\nnode_slots = 1\r\nairflow_version = 2\r\ndags_folder = "etl"\r\n'
    )
    monkeypatch.setenv("RAYFLOW_PARALLELISM", "2")
    monkeypatch.setenv("RAYFLOW_NODE_SLOTS", "2")
    monkeypatch.setenv("RAYFLOW_MAX_LOG_SIZE", "2MiB")
    monkeypatch.setenv("RAYFLOW_AIRFLOW_VERSION", "")
    monkeypatch.setenv("RAYFLOW_CONN_WAREHOUSE", "postgres://")
    settings = load_settings(parallelism=3, node_slots=None)
    assert (settings.parallelism, settings.node_slots, settings.max_log_size) == (3, 2, 2 * 1024**2)
    assert settings.airflow_version is AirflowVersion.TWO
    assert settings.dags_folder == home / "etl"


def test_relative_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = load_settings(home="here", database_url="sqlite:///my.db")
    assert (settings.home, settings.database_url) == (tmp_path / "here", f"sqlite:///{tmp_path}/my.db")


def test_unknown_keys_suggest_the_nearest(home, monkeypatch):
    (home / "rayflow.toml").write_text("node_slot = 3")
    assert refusal() == f"node_slot in {home}/rayflow.toml is not a setting; the nearest is node_slots"
    monkeypatch.setenv("RAYFLOW_PARALELISM", "3")
    assert refusal().endswith("the nearest is RAYFLOW_PARALLELISM")


@pytest.mark.parametrize(
    ("name", "value"),
    [("PARALLELISM", "many"), ("NODE_SLOTS", "0"), ("AIRFLOW_VERSION", "native"), ("LEASE", "nan")],
)
def test_a_bad_value_names_its_source(monkeypatch, name, value):
    monkeypatch.setenv(f"RAYFLOW_{name}", value)
    assert refusal().startswith(f"RAYFLOW_{name} cannot be '{value}': it should be")


def test_a_broken_file_is_named(home):
    (home / "rayflow.toml").write_text("parallelism = = 3")
    assert "rayflow.toml cannot be read" in refusal()
    (home / "rayflow.toml").write_text("parallelism = 3", "utf-16")
    assert "rayflow.toml is not UTF-8" in refusal()


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg2"])
def test_three_spellings_of_postgres(scheme):
    assert load_settings(database_url=f"{scheme}://u:p@h/d").database_url == "postgresql://u:p@h/d"


@pytest.mark.parametrize("rest", ["u:hunter@h/d", "u:a@hunter@h/d", "u:a/hunter@h/d", "h/d?password=hunter"])
def test_the_password_is_never_shown(rest):
    settings = load_settings(database_url=f"postgres://{rest}")
    assert "hunter" not in f"{settings!r} {settings} {settings.shown_database_url}"
    assert "h/d" in settings.shown_database_url
    message = refusal(database_url=f"mysql://{rest}")
    assert "mysql is not supported" in message
    assert "hunter" not in message + refusal(database_url=rest)
