"""Filling in `template_fields`: Jinja strings, template files and other tasks' outputs, however nested."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from rayflow.sdk.arguments import as_list

if TYPE_CHECKING:
    import jinja2

    from rayflow.sdk.dag import DAG
    from rayflow.sdk.operator import BaseOperator

Reference = tuple["BaseOperator", str]
"""A task, and the key of one of its XComs."""

_SCALARS = frozenset({int, float, bool, bytes, type(None)})


class Resolvable:
    """It stands, in a template field, for a value that is known only in a run."""

    def resolve(self, context: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    def iter_references(self) -> Iterator[Reference]:
        return iter(())


class LiteralValue(Resolvable):
    """Keeps a value in a template field from being rendered, or read as the name of a file."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def resolve(self, context: Mapping[str, Any]) -> Any:
        return self.value


class Templater:
    """Rendering, for operators and notifiers. Providers override the methods, under Airflow's names."""

    template_fields: Sequence[str] = ()
    template_ext: Sequence[str] = ()
    render_template_as_native_obj: bool | None = None
    final_values: Mapping[int, object] = MappingProxyType({})
    """By id, values in the fields that came from other tasks, and so are never rendered."""
    _dag: DAG | None = None
    _replaced: tuple[tuple[object, str, object], ...] = ()

    def unrendered(self) -> list[Any]:
        return [getattr(self, field, None) for field in _fields_of(self)]

    def get_template_env(self, dag: DAG | None = None) -> jinja2.Environment:
        from rayflow.sdk.jinja import environment_for

        return environment_for(dag or self._dag, self.renders_natively())

    def renders_natively(self) -> bool:
        if self.render_template_as_native_obj is not None:
            return self.render_template_as_native_obj
        return self._dag is not None and self._dag.render_template_as_native_obj

    def prepare_template(self) -> None:
        """Called once file names in template fields are replaced by the files' text, before rendering."""

    def resolve_template_files(self) -> None:
        if self.template_ext:
            for field in self.template_fields:
                value = getattr(self, field, None)
                if isinstance(value, list):
                    setattr(self, field, [self._read_if_file(item) for item in value])
                elif self.names_file(value):
                    setattr(self, field, self._read_if_file(value))
        self.prepare_template()

    def names_file(self, value: object) -> bool:
        return isinstance(value, str) and value.endswith(tuple(self.template_ext))

    def _read_if_file(self, value: Any) -> Any:
        if not self.names_file(value):
            return value
        from rayflow.sdk.jinja import read_template

        return read_template(self.get_template_env(), value)

    def render_template_fields(
        self, context: Mapping[str, Any], jinja_env: jinja2.Environment | None = None
    ) -> None:
        self._do_render_template_fields(self, self.template_fields, context, jinja_env, set())

    def render_template(
        self,
        content: Any,
        context: Mapping[str, Any],
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        """`content` with every template in it rendered. Containers are rebuilt; other objects are changed."""
        if type(content) in _SCALARS or id(content) in self.final_values:
            return content
        if isinstance(content, str):
            return self._render_text(content, context, jinja_env)
        if isinstance(content, Resolvable):
            return content.resolve(context)
        seen = set() if seen_oids is None else seen_oids
        if isinstance(content, dict):
            return {
                key: self.render_template(item, context, jinja_env, seen) for key, item in content.items()
            }
        for kind in (list, tuple, set):
            if isinstance(content, kind):
                items = [self.render_template(item, context, jinja_env, seen) for item in content]
                return type(content)(*items) if hasattr(content, "_fields") else kind(items)
        self._render_nested_template_fields(content, context, jinja_env, seen)
        return content

    def _render_text(self, text: str, context: Mapping[str, Any], env: jinja2.Environment | None) -> Any:
        if self.names_file(text):
            text = self._read_if_file(text)
        if env is None and not self.needs_jinja(text):
            # Jinja drops one final newline from any text, and results must not depend on this short cut.
            return str.removesuffix(text, "\n")
        from rayflow.sdk.jinja import render_text

        return render_text(env or self.get_template_env(), text, context)

    def needs_jinja(self, text: str) -> bool:
        """Whether rendering could do more to `text` than drop a final newline."""
        if "{{" in text or "{%" in text or "{#" in text or "\r" in text:
            return True
        return self.renders_natively() or bool(self._dag and self._dag.jinja_environment_kwargs)

    def _render_nested_template_fields(
        self,
        value: Any,
        context: Mapping[str, Any],
        jinja_env: jinja2.Environment | None,
        seen_oids: set[int],
    ) -> None:
        if id(value) not in seen_oids and (fields := _fields_of(value)):
            seen_oids.add(id(value))
            self._do_render_template_fields(value, fields, context, jinja_env, seen_oids)

    def _do_render_template_fields(
        self,
        parent: Any,
        template_fields: Iterable[str],
        context: Mapping[str, Any],
        jinja_env: jinja2.Environment | None,
        seen_oids: set[int],
    ) -> None:
        for field in template_fields:
            if not hasattr(parent, field):
                raise AttributeError(
                    f"{type(parent).__name__} lists {field!r} in template_fields but has no such attribute; "
                    f"set self.{field} in its __init__"
                )
            value = getattr(parent, field)
            try:
                if callable(value) and id(value) not in self.final_values:
                    rendered = value(context=context, jinja_env=jinja_env or self.get_template_env())
                else:
                    rendered = self.render_template(value, context, jinja_env, seen_oids)
            except Exception as error:
                error.add_note(f"while rendering the field {field!r} of {type(parent).__name__}")
                raise
            if rendered is not value:
                setattr(parent, field, rendered)
                if parent is not self:
                    self._replaced += ((parent, field, value),)

    def restore_nested_templates(self) -> None:
        """Undo the rendering of nested objects, which a copy of a task shares with the original."""
        for parent, field, value in reversed(self._replaced):
            with contextlib.suppress(AttributeError):
                setattr(parent, field, value)


def _fields_of(value: object) -> list[str]:
    fields = None if isinstance(value, type) else getattr(value, "template_fields", None)
    return as_list(fields) if isinstance(fields, list | tuple | set) else []


def template_leaves(owner: object) -> Iterator[object]:
    """The strings and the stand-ins in an object's template fields, however deep."""
    pending = [owner]
    # Holding each object keeps its id from passing to another.
    seen: dict[int, object] = {}
    while pending:
        value = pending.pop()
        if isinstance(value, str | Resolvable):
            yield value
        elif type(value) not in _SCALARS and id(value) not in seen:
            seen[id(value)] = value
            if isinstance(value, dict):
                pending.extend(value.values())
            elif isinstance(value, list | tuple | set):
                if not _SCALARS.issuperset(map(type, value)):
                    pending.extend(value)
            elif isinstance(value, Templater):
                pending.extend(value.unrendered())
            else:
                pending.extend(getattr(value, field, None) for field in _fields_of(value))


def references_in(value: object) -> Iterator[Reference]:
    """The XComs that the stand-ins in a value, or in an object's template fields, will read."""
    for leaf in template_leaves(value):
        if isinstance(leaf, Resolvable):
            yield from leaf.iter_references()
