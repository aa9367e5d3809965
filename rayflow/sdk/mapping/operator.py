"""`Operator.partial(...).expand(...)`: a task that stands for one operator for each item."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from rayflow.sdk.context import Context
from rayflow.sdk.defaults import add_surroundings, parameter_names
from rayflow.sdk.mapping.expansions import Expansion, Product, Rows, refuse_repeats
from rayflow.sdk.names import unknown_argument
from rayflow.sdk.operator import BaseOperator
from rayflow.sdk.params import ParamsDict
from rayflow.sdk.ray_options import RAY_OPTIONS

_BASE_ARGUMENTS = frozenset([*parameter_names(BaseOperator), "task_concurrency"])
_OF_THE_CLASS = ("template_fields", "template_ext", "operator_extra_links", "ui_color", "ui_fgcolor")
_PLACE_IN_DAG = ("upstream_task_ids", "downstream_task_ids", "start_date", "end_date", "expand_input")


class OperatorPartial:
    """The arguments that every instance shares. `expand` or `expand_kwargs` makes the task."""

    def __init__(self, operator_class: type[BaseOperator], kwargs: dict[str, Any]) -> None:
        self.operator_class = operator_class
        self.kwargs = kwargs
        self._check_names("partial", kwargs)
        add_surroundings(kwargs)

    def __repr__(self) -> str:
        return f"{self.operator_class.__name__}.partial(task_id={self.kwargs.get('task_id')!r})"

    def _check_names(self, method: str, names: Iterable[str]) -> None:
        known = {*parameter_names(self.operator_class), *_BASE_ARGUMENTS, *RAY_OPTIONS}
        for name in names:
            if name not in known:
                raise unknown_argument(f"{self.operator_class.__name__}.{method}()", name, known)

    def expand(self, **mapped_kwargs: Any) -> MappedOperator:
        """One instance for each combination of the items of these lists, dicts or outputs."""
        self._check_names("expand", mapped_kwargs)
        refuse_repeats(self.kwargs.keys() - {"params"}, mapped_kwargs)
        return map_operator(self.operator_class, self.kwargs, Product(mapped_kwargs), strict=False)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> MappedOperator:
        """One instance for each dict of arguments. Unless `strict`, these may replace `partial`'s."""
        return map_operator(self.operator_class, self.kwargs, Rows(kwargs), strict=strict)


def map_operator(
    operator_class: type[BaseOperator],
    fixed: Mapping[str, Any],
    expansion: Expansion,
    *,
    strict: bool,
    to_function: bool = False,
) -> MappedOperator:
    """With `to_function`, the items are the arguments of a `@task` function rather than of the operator."""
    for_ray = set(RAY_OPTIONS) - (set(parameter_names(operator_class)) - _BASE_ARGUMENTS)
    return MappedOperator(
        operator_class=operator_class,
        partial_kwargs=dict(fixed),
        expand_input=expansion,
        strict=strict,
        to_function=to_function,
        **{name: value for name, value in fixed.items() if name in _BASE_ARGUMENTS or name in for_ray},
    )


class MappedOperator(BaseOperator):
    """The scheduler sees its settings. Each attempt makes the real operator from them and from its item."""

    is_mapped = True
    expand_input: Expansion
    _pattern: Any = None

    def __init__(
        self,
        *,
        operator_class: type[BaseOperator],
        partial_kwargs: dict[str, Any],
        expand_input: Expansion,
        strict: bool,
        to_function: bool,
        **kwargs: Any,
    ) -> None:
        self._operator_class = operator_class
        self.partial_kwargs = partial_kwargs
        self.expand_input = expand_input
        self._strict = strict
        self._to_function = to_function
        vars(self).update({name: getattr(operator_class, name) for name in _OF_THE_CLASS})
        super().__init__(**kwargs)
        self._as_made = vars(self).copy()

    def __repr__(self) -> str:
        return f"<Mapped({self.task_type}): {getattr(self, 'task_id', '?')}>"

    def __getattr__(self, name: str) -> Any:
        if name in (fixed := vars(self).get("partial_kwargs", ())):
            return fixed[name]
        # A property that raised `AttributeError` comes here too.
        return object.__getattribute__(self, name)

    @property
    def operator_class(self) -> type[BaseOperator]:
        return self._operator_class

    @property
    def operator_name(self) -> str:
        return str(getattr(self._operator_class, "custom_operator_name", self.task_type))

    def join_scope(self) -> None:
        """As in Airflow, a `with` block of setups and teardowns does not take in a mapped task."""

    def unrendered(self) -> list[Any]:
        return [*map(self.partial_kwargs.get, self.template_fields), self.expand_input.value]

    def unmap(self, context: Context) -> tuple[BaseOperator, list[Any]]:
        """The operator of the context's task instance, and the values in it that must not be rendered."""
        mapped = self.expand_input.arguments(context)
        fetched = [mapped[name] for name in self.expand_input.fetched_names()]
        if self._pattern is None:
            return self._operator_for(mapped), fetched
        task = self._pattern.prepare_for_execution()
        task.op_kwargs = task.op_kwargs | mapped
        return task, fetched

    def make_pattern(self) -> None:
        """From now on `unmap` copies one operator, if all would differ only in their function's arguments.

        The operator's class must do nothing with those but keep them, and the task must no longer change.
        """
        if self._to_function and isinstance(self.expand_input, Product):
            self._pattern = self._operator_for(dict.fromkeys(self.expand_input.value))

    def _operator_for(self, mapped: dict[str, Any]) -> BaseOperator:
        fixed = self.partial_kwargs.get("op_kwargs", {}) if self._to_function else self.partial_kwargs
        if self._strict:
            refuse_repeats(fixed.keys() - {"params"}, mapped)
        if self._to_function:
            mapped = {"op_kwargs": fixed | mapped}
        params = ParamsDict(self.params)
        params.merge(mapped.get("params") or {})
        own: dict[str, Any] = {"task_id": self.task_id, "dag": self._dag, "task_group": self.task_group}
        own["params"] = params
        task = self._operator_class(**(self.partial_kwargs | mapped | own), _airflow_from_mapped=True)
        vars(task).update(self._set_since_made())
        for name in {"inlets", "outlets"} - mapped.keys():
            setattr(task, name, getattr(self, name) or getattr(task, name))
        return task

    def _set_since_made(self) -> dict[str, Any]:
        """What DAG code or a cluster policy did to this task holds for each of its operators."""
        return {
            name: value
            for name, value in vars(self).items()
            if name in _PLACE_IN_DAG or (name != "_as_made" and self._as_made.get(name, self) is not value)
        }
