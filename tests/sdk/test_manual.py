import re
from pathlib import Path

import pytest

TEXT = "".join(
    (Path(__file__).parents[2] / "docs" / name).read_text() for name in ("writing-dags.md", "values.md")
)


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=len)
def test_the_manuals_examples_hold(example):
    assert "assert " in example
    exec(example, {"__name__": "example"})
