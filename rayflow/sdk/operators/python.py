"""Tasks that call a Python function."""

import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from rayflow.model.dialects import AirflowVersion
from rayflow.sdk.context import Context, Parameters
from rayflow.sdk.operator import BaseOperator
from rayflow.sdk.operators.branch import BranchMixIn, SkipMixin


class _Abridged(reprlib.Repr):
    def repr_bytes(self, data: bytes, level: int) -> str:
        # The base class would write all of it out first.
        return f"{data[: self.maxstring]!r}{'...' if len(data) > self.maxstring else ''}"

    repr_bytearray = repr_bytes


_abridged = _Abridged()
_abridged.maxstring = _abridged.maxother = 500
_abridged.maxdict = _abridged.maxlist = _abridged.maxtuple = _abridged.maxset = 20
_abridged.maxlevel = 3


class PythonOperator(BaseOperator):
    """Call `python_callable` with `op_args`, `op_kwargs`, and the parts of the context that it names."""

    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")
    ui_color = "#ffefeb"

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Sequence[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: Mapping[str, Any] | None = None,
        templates_exts: Sequence[str] | None = None,
        show_return_value_in_logs: bool = True,
        **kwargs: Any,
    ) -> None:
        provides_context = kwargs.pop("provide_context", None) is not None
        super().__init__(**kwargs)
        if provides_context:
            self.note_proof(AirflowVersion.TWO, "provide_context=")
        if not callable(python_callable):
            raise TypeError(
                f"python_callable of task {self.task_id!r} is {python_callable!r}; "
                "pass the function itself, without calling it"
            )
        self.python_callable = python_callable
        self._inspected = (python_callable, Parameters.of(python_callable))
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict
        if templates_exts:
            self.template_ext = templates_exts
        self.show_return_value_in_logs = show_return_value_in_logs

    def execute(self, context: Context) -> Any:
        context.update(self.op_kwargs, templates_dict=self.templates_dict)
        self.op_kwargs = self.determine_kwargs(context)
        value = self.execute_callable()
        if value is not None and self.show_return_value_in_logs:
            self.log.info("Returned %s", _abridged.repr(value))
        return value

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        function, parameters = self._inspected
        if function is not self.python_callable:
            parameters = Parameters.of(self.python_callable)
        return parameters.select(self.op_args, context)

    def execute_callable(self) -> Any:
        return settle(self.python_callable(*self.op_args, **self.op_kwargs))


def settle(value: Any) -> Any:
    """What a function returned or, if it is `async`, what it comes to."""
    if not inspect.iscoroutine(value):
        return value
    import asyncio

    return asyncio.run(value)


def is_async_callable(func: Any) -> bool:
    """Whether it is an `async` function, or an object with such a `__call__`, however it is wrapped."""
    func = inspect.unwrap(func)
    if isinstance(func, partial):
        return is_async_callable(func.func)
    return callable(func) and any(map(inspect.iscoroutinefunction, (func, type(func).__call__)))


class BaseAsyncOperator(BaseOperator):
    """Subclass it and write `async def aexecute(self, context)`."""

    async def aexecute(self, context: Context) -> Any:
        raise NotImplementedError(f"{self.task_type} has no aexecute(self, context) method; write one")

    def execute(self, context: Context) -> Any:
        return settle(self.aexecute(context))


class BranchPythonOperator(PythonOperator, BranchMixIn):
    """The function returns the task or group ids to follow, or `None`. Other branches are skipped."""

    def execute(self, context: Context) -> Any:
        return self.do_branch(context, super().execute(context))


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """If the function returns something false, every task after this one is skipped.

    With `ignore_downstream_trigger_rules=False` only the tasks just after are; the rest keep their rules.
    """

    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Context) -> Any:
        condition = super().execute(context)
        if not condition:
            after = (
                self.get_flat_relatives() if self.ignore_downstream_trigger_rules else self.downstream_list
            )
            self.skip(tasks=[task for task in after if not task.is_teardown])
        return condition
