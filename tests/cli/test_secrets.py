"""`rayflow variables`, `connections` and `rotate-fernet-key`."""

import json

import pytest

URI = "postgres://me:p%40ss-word@db:5433/sales?sslmode=require"
FIELDS = {"conn_type": "postgres", "host": "db", "login": "me", "password": "p@ss-word", "schema": "sales"}
FIELDS |= {"port": 5433, "description": None, "extra": '{"sslmode": "require"}'}


def test_variables(cli, home, tmp_path):
    given = {
        "text": "007",
        "list": [1],
        "noted": {"value": "x", "description": "d"},
        "size": {"value": 1, "unit": "m"},
    }
    (file := tmp_path / "variables.json").write_text(json.dumps(given), encoding="utf-8-sig")
    cli("variables set text -1")
    assert "'text' exists already" in cli.refusal("variables import -a fail", file)
    assert cli.column("key", "variables list") == ["text"]
    cli("variables import", file)
    cli("rotate-fernet-key")
    assert [cli("variables get", key).out for key in ("text", "noted")] == ["007\n", "x\n"]
    assert json.loads(cli("variables get size --json").out) == given["size"]
    cli("variables export", file)
    assert file.stat().st_mode & 0o777 == 0o600
    cli("variables delete noted")
    assert "does not exist" in cli.refusal("variables get noted")
    before = file.read_text()
    cli("variables import", file)
    assert cli("variables export -").out == before


def test_what_a_shell_would_strip_from_a_variable_stays_with_a_warning(cli, tmp_path):
    (file := tmp_path / "v.env").write_bytes(b'a="x"\r\nb=x # why\r\nc=x \r\nd=x y#z\r\ne={"k": "v"}\r\n')
    assert "spaces of a, b, c are part of the value" in cli("variables import", file).err
    assert cli("variables get a").out == '"x"\n'


@pytest.mark.parametrize("name", ["c.json", "c.yaml", "c.env"])
def test_connections_survive_export_and_import(cli, home, tmp_path, name):
    cli("connections add db --conn-uri", URI)
    assert "exists already" in cli.refusal("connections add db --conn-type http")
    assert "ss-word" not in cli("connections list").out + cli("connections get db").out
    assert not any(b"ss-word" in file.read_bytes() for file in home.glob("rayflow.db*"))
    cli("connections export", file := tmp_path / name)
    cli("connections delete db")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    cli("connections import", file)
    assert cli.json("connections get db --show-values") == {"conn_id": "db", **FIELDS}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.env", f"a={URI}\na={URI}", "'a' more than once"),
        ("c.env", f'a={URI}\nb="{URI}"', "remove any quotes"),
        ("c.env", "a=http://api/v1  # ours", "comment after"),
        ("c.env", f"export a={URI}", "line 1"),
        ("c.yaml", "a: {conn_type: http, password: 0123}", "put it in quotes"),
        ("c.yaml", "a: {password: 'ss-word", "not valid YAML"),
        ("c.json", '{"a": {"pasword": "ss-word"}}', "no field 'pasword'"),
        ("c.json", '{"a": "http://me:ss-word@h"\n"b": "http://h"}', "not valid JSON, at line 2"),
        ("c.json", "[]", "one object"),
        ("c.txt", "", "end its name in"),
    ],
)
def test_a_bad_file_is_refused_whole_and_not_quoted(cli, tmp_path, name, text, cause):
    (file := tmp_path / name).write_text(text)
    refusal = cli.refusal("connections import", file)
    assert cause in refusal and "ss-word" not in refusal
    assert cli.json("connections list") == []


def test_a_connection_that_does_not_work_exits_1(cli):
    cli("connections add odd --conn-type unheard_of")
    assert 'Unknown hook type "unheard_of"' in cli("connections test odd", status=1).out
