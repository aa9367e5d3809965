"""The commands and settings that the manual shows."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from rayflow.cli import application
from rayflow.settings import load_settings
from tests.instances import REPOSITORY, json_of, standalone

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def test_the_quick_start_works_as_written(tmp_path):
    page = REPOSITORY / "docs" / "quick-start.md"
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "hello.py").write_text(*blocks(page, "python"))
    once, in_process, start, scheduled = blocks(page, "sh")

    def shell(script):
        path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=os.environ | path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Welcome, south" in shell(in_process + once)
    assert start == "rayflow standalone --dags-folder dags\n"
    with standalone(tmp_path / "dags"):
        shell(scheduled)
    states = {run["run_id"]: run["state"] for run in json_of("dags", "list-runs", "hello")}
    assert states["first"] == "success" and any(run_id.startswith("scheduled__") for run_id in states)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_exists(page):
    root = typer.main.get_command(application())
    scripts = "".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    lines = re.findall(r"(?:^|\$ |\$\(|&& |bin/)rayflow ([^\n#&|]*)", scripts, re.MULTILINE)
    for line in lines + re.findall(r"`rayflow ([^`]*)`", prose):
        command, words = root, shlex.split(re.sub(r'"\$\(.*?\)"', "x", line))
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {"--help", *(flag for one in command.params for flag in one.opts + one.secondary_opts)}
        assert {word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)} <= known, line


@pytest.mark.parametrize("name", ["production.md", "security.md"])
def test_the_settings_are_valid(name, home):
    [example] = blocks(REPOSITORY / "docs" / name, "toml")
    (home / "rayflow.toml").write_text(example)
    assert load_settings().model_fields_set >= set(re.findall(r"^\w+", example, re.MULTILINE))
