"""`.airflowignore`, whose lines are regular expressions in Airflow 2 and globs in Airflow 3."""

import re
from collections.abc import Sequence
from pathlib import Path

from rayflow.loader.sources import read_file, refuse_utf_16


class IgnoreFile:
    def __init__(self, file: Path, root: Path) -> None:
        from pathspec import GitIgnoreSpec

        self.folder = file.parent
        self._root = root
        text = refuse_utf_16(file, read_file(file)).decode("utf-8-sig", errors="surrogateescape")
        lines = [pattern for line in text.splitlines() if (pattern := line.partition("#")[0].rstrip())]
        self._expressions = [expression for line in lines if (expression := _compile(line))]
        self._globs = GitIgnoreSpec.from_lines(filter(_is_glob, lines))

    def as_expressions(self, path: Path) -> bool:
        name = path.relative_to(self._root).as_posix()
        return any(expression.search(name) for expression in self._expressions)

    def as_globs(self, path: Path) -> bool | None:
        """`False` if a negated line takes it back, and `None` if no line names it."""
        name = path.relative_to(self.folder).as_posix()
        return self._globs.check_file(f"{name}/" if path.is_dir() else name).include


def is_ignored(path: Path, files: Sequence[IgnoreFile], *, as_expressions: bool) -> bool:
    """`files` are those of the folders above `path`, the outermost first."""
    if as_expressions:
        return any(file.as_expressions(path) for file in files)
    verdicts = (file.as_globs(path) for file in reversed(files))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _compile(line: str) -> re.Pattern[str] | None:
    """As in Airflow, a line that is not valid in a syntax means nothing in it."""
    try:
        return re.compile(line)
    except re.error:
        return None


def _is_glob(line: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
