import pytest

from rayflow.model.dialects import AirflowVersion
from rayflow.model.errors import RayflowError
from rayflow.sdk import orm
from rayflow.sdk.collection import collecting
from rayflow.sdk.configuration import conf
from rayflow.sdk.exceptions import AirflowConfigException
from rayflow.sdk.site import read_site
from rayflow.sdk.timezone import default_zone


def test_a_variable_outranks_the_file_which_outranks_the_default(tmp_path, monkeypatch):
    text = "[core]\r\nparallelism = 4\r\n[own]\r\nflag = True # why\r\n[database]\r\nsql_alchemy_conn = x\r\n"
    (tmp_path / "airflow.cfg").write_text(text, encoding="utf-8-sig")
    assert conf.getint("core", "parallelism") == 32
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    assert (conf.getint("core", "PARALLELISM"), conf.getboolean("own", "flag")) == (4, True)
    assert conf.get("own", "other", fallback=None) is None
    assert "database" not in conf.as_dict()
    with pytest.raises(AirflowConfigException, match="not given to DAG code"):
        conf.get("database", "sql_alchemy_conn")
    monkeypatch.setenv("AIRFLOW__CORE__PARALLELISM", "many")
    with pytest.raises(AirflowConfigException, match="should be a whole number, not 'many'"):
        conf.getint("core", "parallelism")


def test_an_unknown_zone_names_its_setting(monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DEFAULT_TIMEZONE", "Europe/Berlin  # ours")
    with pytest.raises(AirflowConfigException, match=r"default_timezone should be .* # ours"):
        default_zone()


def test_a_session_may_be_passed_around_and_fails_only_when_queried():
    @orm.provide_session
    def callback(query, session=None):
        session.commit()
        return session.query(orm.DagModel) if query else "done"

    assert callback(False) == "done"
    with pytest.raises(RayflowError, match=r"session\.query needs .* DagRun\.find"):
        callback(True)
    with pytest.raises(RayflowError, match=r"DagModel\.get_dagmodel needs"):
        orm.DagModel.get_dagmodel("etl")


@pytest.mark.parametrize(("version", "catchup"), [("2", True), ("3", False)])
def test_the_default_for_catchup_is_that_of_the_file_being_loaded(version, catchup):
    with collecting(AirflowVersion(version)):
        assert conf.getboolean("scheduler", "catchup_by_default") is catchup
        assert read_site().catchup is None
