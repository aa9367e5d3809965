import importlib.metadata

import pytest

from tests.differential import idioms, recordings

REFUSED = {
    "custom_operator_attributes": "Invalid date string",  # Airflow loads it, and then cannot store it.
    "custom_operator_own_names": "expansions",
    "database_setting_read_at_load": "sql_alchemy_conn is not given to DAG code",
    "executor_config_unreadable": "memory must be",
    "schedule_never": "write schedule=None",
}


@pytest.mark.parametrize("major", "23")
def test_what_loads_in_airflow_loads_with_its_graph(major, tmp_path):
    recorded, sources = recordings.read(major, "idioms"), idioms.sources()
    now = {name: recordings.fingerprint(source) for name, source in sources.items()}
    assert {name: one["source"] for name, one in recorded.items()} == now, "record them again"
    theirs = {name: one["graphs"] for name, one in recorded.items() if one["graphs"] is not None}
    mine = {name: idioms.graphs(idioms.write(tmp_path, name, sources[name]), major) for name in theirs}
    for name in REFUSED.keys() & theirs.keys():
        assert REFUSED[name] in mine.pop(name)
        del theirs[name]
    if not any(importlib.metadata.distributions(name="apache-airflow-providers-common-sql")):
        for graphs in (mine, theirs):
            graphs.pop("provider_paths_of_1_10", None)
    assert mine == theirs
