"""`@task`: a function that becomes a task each time it is called in a DAG."""

from __future__ import annotations

import copy
import functools
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, overload

from rayflow.model.states import TriggerRule
from rayflow.sdk.context import CONTEXT_KEYS
from rayflow.sdk.decorators.operators import OPERATORS, get_unique_task_id
from rayflow.sdk.decorators.signatures import check_names
from rayflow.sdk.defaults import add_surroundings, parameter_names
from rayflow.sdk.mapping.expansions import Expansion, Product, Rows, refuse_repeats
from rayflow.sdk.mapping.operator import OperatorPartial, map_operator
from rayflow.sdk.names import suggest
from rayflow.sdk.operator import BaseOperator
from rayflow.sdk.toolbox.importing import import_string
from rayflow.sdk.xcom_arg import XComArg

Function = Callable[..., Any]


class TaskFactory:
    """A function under `@task`. Calling it adds a task to the DAG; `.function` is the plain function."""

    def __init__(
        self, function: Function, operator_class: type[BaseOperator], kwargs: dict[str, Any]
    ) -> None:
        if not callable(function):
            raise TypeError(f"@task goes on a function, not on {function!r}; give its id as task_id=")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.operator_class = operator_class
        self.kwargs = dict(kwargs)
        self.marks: dict[str, bool] = {}
        """Attributes for its tasks, such as `is_setup`."""
        if "task_id" not in kwargs:
            self.kwargs["task_id"] = function.__name__
        if kwargs.get("multiple_outputs") is None:
            self.kwargs["multiple_outputs"] = _returns_mapping(function)

    def __repr__(self) -> str:
        return f"<@task function {self.kwargs['task_id']}>"

    def __call__(self, *args: Any, **kwargs: Any) -> XComArg:
        arguments = self._arguments()
        named = arguments.pop("op_kwargs", {}) | kwargs
        return self._finish(self._class(arguments)(**arguments, op_args=args, op_kwargs=named))

    def _arguments(self) -> dict[str, Any]:
        arguments = self.kwargs | {"python_callable": self.function}
        arguments.pop("on_failure_fail_dagrun", None)
        if self.marks.get("is_teardown"):
            if "trigger_rule" in arguments:
                raise ValueError(f"the teardown {arguments['task_id']!r} cannot have a trigger_rule")
            arguments["trigger_rule"] = TriggerRule.ALL_DONE_SETUP_SUCCESS
        return arguments

    def _class(self, arguments: dict[str, Any]) -> type[BaseOperator]:
        """`cache` is no argument of every operator, so `default_args` never turns it on."""
        if "cache" not in arguments or "cache" in parameter_names(self.operator_class):
            return self.operator_class
        if arguments["cache"] is None or arguments["cache"] is False:
            del arguments["cache"]
            return self.operator_class
        from rayflow.sdk.decorators import cached

        cached.check(self.operator_class, self.function, arguments["cache"])
        return cached.CachedOperator

    def _finish(self, operator: BaseOperator) -> XComArg:
        vars(operator).update(self.marks)
        if "on_failure_fail_dagrun" in self.kwargs:
            operator.on_failure_fail_dagrun = self.kwargs["on_failure_fail_dagrun"]
        operator.doc_md = operator.doc_md or self.function.__doc__
        return operator.output

    def override(self, **kwargs: Any) -> TaskFactory:
        """The same function, with other arguments for its task: `load.override(task_id="load_eu")(rows)`."""
        other = copy.copy(self)
        other.kwargs = self.kwargs | kwargs
        other.marks = dict(self.marks)
        return other

    def partial(self, **kwargs: Any) -> TaskFactory:
        """Fix the arguments that are the same for every item of a later `expand`."""
        self._check(kwargs)
        return self.override(op_kwargs=self.kwargs.get("op_kwargs", {}) | kwargs)

    def expand(self, **kwargs: Any) -> XComArg:
        """One task instance for each combination of the items of these lists, dicts or outputs."""
        self._check(kwargs)
        return self._map(Product(kwargs), strict=False)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> XComArg:
        """One task instance for each dict of arguments. Unless `strict`, these may replace `partial`'s."""
        return self._map(Rows(kwargs), strict)

    def _check(self, names: Mapping[str, Any]) -> None:
        for name in CONTEXT_KEYS & names.keys():
            raise ValueError(f"{name!r} is a key of the task's context, so it cannot be mapped; rename it")
        check_names(self.function, names)
        refuse_repeats(self.kwargs.get("op_kwargs", ()), names)

    def _map(self, expansion: Expansion, strict: bool) -> XComArg:
        arguments = self._arguments()
        add_surroundings(arguments)
        arguments["task_id"] = get_unique_task_id(*map(arguments.get, ("task_id", "dag", "task_group")))  # type: ignore[arg-type]
        kind = self._class(arguments)
        fixed = OperatorPartial(kind, arguments).kwargs
        return self._finish(map_operator(kind, fixed, expansion, strict=strict, to_function=True))


def _returns_mapping(function: Function) -> bool:
    """A function that is declared to return a dict has `multiple_outputs`."""
    annotation = getattr(function, "__annotations__", {}).get("return")
    if isinstance(annotation, str):
        # Only the return type is evaluated: the others often name what is imported for type checkers alone.
        holder = types.SimpleNamespace(__annotations__={"return": annotation})
        try:
            annotation = typing.get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}))[
                "return"
            ]
        except (NameError, AttributeError, TypeError, SyntaxError):
            return False
    kind = getattr(annotation, "__origin__", annotation)
    return isinstance(kind, type) and issubclass(kind, Mapping)


def task_decorator_factory(
    python_callable: Function | None = None, *, decorated_operator_class: type[BaseOperator], **kwargs: Any
) -> Any:
    """A decorator that makes tasks of this operator class. It works with or without parentheses."""
    if python_callable is None:
        return lambda function: TaskFactory(function, decorated_operator_class, kwargs)
    return TaskFactory(python_callable, decorated_operator_class, kwargs)


_variants: dict[str, Callable[..., Any] | str] = {
    name: functools.partial(task_decorator_factory, decorated_operator_class=operator)
    for name, operator in OPERATORS.items()
}
_variants |= {
    name: f"rayflow.sdk.decorators.virtualenv.{name}_task"
    for name in ("virtualenv", "external_python", "branch_virtualenv", "branch_external_python")
}
_variants["sensor"] = "rayflow.sdk.decorators.sensor.sensor_task"
_GUARDS = ("skip_if", "run_if")


def register_task_decorator(name: str, decorator: Callable[..., Any] | str) -> None:
    """Offer `decorator` as `@task.<name>`. If it is an import path, it is imported when first used."""
    _variants[name] = decorator


class TaskDecorators:
    """`@task`, `@task(retries=2, num_gpus=1)`, and the variants such as `@task.branch` and `@task.bash`."""

    def __init__(self, **presets: Any) -> None:
        self._presets = presets

    @overload
    def __call__(self, python_callable: Function, **kwargs: Any) -> TaskFactory: ...
    @overload
    def __call__(self, **kwargs: Any) -> Callable[[Function], TaskFactory]: ...
    def __call__(self, python_callable: Function | None = None, **kwargs: Any) -> Any:
        return self.python(python_callable, **kwargs)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in _GUARDS:
            return functools.partial(import_string(f"rayflow.sdk.decorators.marks.{name}"))
        if name not in _variants and not name.startswith("_"):
            from rayflow.sdk.providers import task_decorator

            if path := task_decorator(name):
                register_task_decorator(name, path)
        if name not in _variants:
            advice = suggest(name, _variants) or f"; it has {', '.join(_variants)}"
            raise AttributeError(f"rayflow does not support @task.{name}{advice}")
        variant = _variants[name]
        return functools.partial(
            import_string(variant) if isinstance(variant, str) else variant, **self._presets
        )


task = TaskDecorators()
python_task, branch_task = task.python, task.branch
bash_task, short_circuit_task = task.bash, task.short_circuit
