"""Makes the page of commands and settings: `python -m rayflow.cli.reference > docs/commands.md`."""

from collections.abc import Iterator
from typing import Any

import typer

from rayflow.cli import application
from rayflow.settings import Settings

_OPENING = """\
# Commands and settings

<!-- Made from the code by: python -m rayflow.cli.reference > docs/commands.md -->

- Names and flags are Airflow's, of both versions, wherever it has them. `--help` explains each flag.
- The exit status is 0 when done, 1 if a run or check failed, and 2 for wrong usage or a broken file.
- `-o` is `--output table|json|yaml|plain`. With `json`, standard output holds the JSON and nothing else.
- `RUN` is a run's id or its logical date. A date with no zone is in UTC; an ambiguous one is refused.
- A date with no time is its midnight, also at the end of a range, as in Airflow.
- A command with `--yes` shows what it would change, and asks. With no terminal and no `--yes`, it refuses.
- A change that is made while no scheduler runs is stored, and the next scheduler carries it out.
"""
_SETTINGS = """\
## Settings

A flag comes first, then a variable such as `RAYFLOW_DAGS_FOLDER`, then a key such as `dags_folder` in
`rayflow.toml` in the home. `rayflow config list` shows what is in force.

| Setting | Default | Meaning |
| --- | --- | --- |"""


def page() -> str:
    lines = [_OPENING, *_group("rayflow", typer.main.get_command(application())), _SETTINGS]
    for name, field in Settings.model_fields.items():
        default = "" if str(field.default) in ("None", "", ".", "{}") else f"`{field.default}`"
        lines.append(f"| `{name}` | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


def _group(title: str, group: Any) -> Iterator[str]:
    shown = {name: command for name, command in group.commands.items() if not command.hidden}
    groups = {name: command for name, command in shown.items() if hasattr(command, "commands")}
    yield f"## {title}\n\n| Command | What it does | Flags |\n| --- | --- | --- |"
    for name, command in shown.items():
        if name not in groups:
            yield _command(name, command)
    yield ""
    for name, inner in groups.items():
        yield from _group(f"{title} {name}", inner)


def _command(name: str, command: Any) -> str:
    usage, flags = [name], []
    for param in command.params:
        word = (param.metavar or param.name).upper()
        if param.param_type_name == "argument":
            usage.append(word if param.required else f"[{word}]")
        elif param.required:
            usage.append(f"{param.opts[0]} {word}")
        elif not param.hidden:
            flags.append("`-o`" if "-o" in param.opts else f"`{'/'.join(param.opts + param.secondary_opts)}`")
    summary = " ".join(command.help.split()).replace("|", "\\|")
    return f"| `{' '.join(usage)}` | {summary} | {' '.join(flags)} |"


if __name__ == "__main__":
    print(page(), end="")
