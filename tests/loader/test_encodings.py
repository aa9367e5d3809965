"""Files as Windows and its editors save them."""

import pytest

import rayflow
from rayflow.model.errors import LoadError

FILE = 'from airflow.sdk import DAG\r\none = DAG("one", description="Größe")\r\n'


def test_a_mark_and_windows_line_ends_change_nothing(tmp_path):
    (tmp_path / "flow.py").write_bytes(FILE.encode("utf-8-sig"))
    (tmp_path / "broken.py").write_text("airflow dag !")
    (tmp_path / ".airflowignore").write_bytes("broken.py\r\n".encode("utf-8-sig"))
    assert rayflow.load(tmp_path)["one"].description == "Größe"


@pytest.mark.parametrize("name", ["flow.py", ".airflowignore"])
def test_utf_16_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(FILE.encode("utf-16"))
    with pytest.raises(LoadError, match=f"{name}: is UTF-16; save it as UTF-8"):
        rayflow.load(tmp_path)


def test_so_is_the_folders_settings_file(tmp_path):
    (tmp_path / "flow.py").write_text('from airflow import DAG\none = DAG("one")')
    (tmp_path / "rayflow.toml").write_text("airflow_version = 2", "utf-16")
    with pytest.raises(LoadError, match=r"rayflow.toml: is not UTF-8"):
        rayflow.load(tmp_path)


def test_another_encoding_is_refused_with_its_line(tmp_path):
    (tmp_path / "flow.py").write_bytes(FILE.encode("cp1252"))
    with pytest.raises(LoadError, match=r"flow.py:2: .*utf-8"):
        rayflow.load(tmp_path)
