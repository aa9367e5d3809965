"""The class that every task is an instance of."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from rayflow.model.dialects import AirflowVersion
from rayflow.model.spec import DEFAULT_POOL, DEFAULT_QUEUE
from rayflow.model.states import TriggerRule
from rayflow.sdk.arguments import Callbacks, as_count, as_date, as_duration, as_list
from rayflow.sdk.defaults import BaseOperatorMeta, parameter_names
from rayflow.sdk.executable import Executable
from rayflow.sdk.log import LoggingMixin
from rayflow.sdk.names import unknown_argument, validate_key
from rayflow.sdk.node import Node
from rayflow.sdk.params import ParamsDict
from rayflow.sdk.ray_options import RAY_OPTIONS, read_placement
from rayflow.sdk.sentinels import NOTSET
from rayflow.sdk.site import read_site
from rayflow.sdk.states import RULE_VERSIONS, read_trigger_rule
from rayflow.sdk.templates import Reference, Templater, references_in
from rayflow.sdk.weights import read_rule
from rayflow.sdk.xcom_arg import XComArg

if TYPE_CHECKING:
    from rayflow.sdk.context import Context
    from rayflow.sdk.dag import DAG
    from rayflow.sdk.mapping.operator import OperatorPartial
    from rayflow.sdk.retry_policy import RetryPolicy
    from rayflow.sdk.task_group import TaskGroup


class BaseOperator(Node, Executable, Templater, LoggingMixin, metaclass=BaseOperatorMeta):
    """A task. Subclass it, pass `**kwargs` on to `super().__init__`, and write `execute`.

    It takes Airflow's arguments, and Ray's: `num_cpus`, `num_gpus`, `memory` (bytes, or such as `"8GiB"`),
    `resources`, `label_selector`, `runtime_env` and `isolation`. A file that must still load in Airflow gives
    those as `executor_config={"ray": {...}}`.
    """

    template_fields_renderers: ClassVar[dict[str, str]] = {}
    operator_extra_links: Sequence[Any] = ()
    shallow_copy_attrs: Sequence[str] = ()
    ui_color = "#fff"
    ui_fgcolor = "#000"
    returns_dag_result = False

    def __init__(
        self,
        *,
        task_id: str,
        dag: DAG | None = None,
        task_group: TaskGroup | None = None,
        default_args: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        trigger_rule: str = TriggerRule.ALL_SUCCESS,
        retries: Any = NOTSET,
        retry_delay: Any = NOTSET,
        retry_exponential_backoff: bool | float = 0,
        max_retry_delay: timedelta | float | None = None,
        retry_policy: RetryPolicy | None = None,
        execution_timeout: Any = NOTSET,
        sla: timedelta | None = None,
        start_date: datetime | None = None,
        end_date: datetime | None = None,
        depends_on_past: bool = False,
        ignore_first_depends_on_past: bool | None = None,
        wait_for_past_depends_before_skipping: bool = False,
        wait_for_downstream: bool = False,
        pool: str | None = None,
        pool_slots: int = 1,
        priority_weight: int = 1,
        weight_rule: Any = NOTSET,
        max_active_tis_per_dag: int | None = None,
        max_active_tis_per_dagrun: int | None = None,
        queue: str | None = DEFAULT_QUEUE,
        resources: Mapping[str, float] | None = None,
        executor: str | None = None,
        executor_config: Mapping[str, Any] | None = None,
        run_as_user: str | None = None,
        on_execute_callback: Callbacks = None,
        on_success_callback: Callbacks = None,
        on_failure_callback: Callbacks = None,
        on_retry_callback: Callbacks = None,
        on_skipped_callback: Callbacks = None,
        pre_execute: Callable[[Context], None] | None = None,
        post_execute: Callable[[Context, Any], None] | None = None,
        do_xcom_push: bool = True,
        multiple_outputs: bool = False,
        inlets: Any = None,
        outlets: Any = None,
        map_index_template: str | None = None,
        render_template_as_native_obj: bool | None = None,
        allow_nested_operators: bool = True,
        owner: Any = NOTSET,
        email: str | Sequence[str] | None = None,
        email_on_retry: bool = True,
        email_on_failure: bool = True,
        doc: str | None = None,
        doc_md: str | None = None,
        doc_json: str | None = None,
        doc_yaml: str | None = None,
        doc_rst: str | None = None,
        task_display_name: str | None = None,
        logger_name: str | None = None,
        _airflow_from_mapped: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        validate_key(task_id, kind="task_id")
        site_defaults = (dag.site if dag else read_site()).task_defaults

        def given(name: str, value: Any) -> Any:
            return site_defaults[name] if value is NOTSET else value

        self.task_id = task_group.child_id(task_id) if task_group and not _airflow_from_mapped else task_id
        self.task_group = task_group
        self.upstream_task_ids = set()
        self.downstream_task_ids = set()
        self.version_proofs: dict[AirflowVersion, str] = {}
        self.params = ParamsDict(params)
        self.trigger_rule = read_trigger_rule(trigger_rule)
        self.retries = as_count("retries", given("retries", retries) or 0, minimum=None)
        self.retry_delay = as_duration("retry_delay", given("retry_delay", retry_delay))
        self.retry_policy = retry_policy
        self.retry_exponential_backoff = retry_exponential_backoff
        self.max_retry_delay = as_duration("max_retry_delay", max_retry_delay)
        self.execution_timeout = as_duration(
            "execution_timeout", given("execution_timeout", execution_timeout)
        )
        self.sla = sla
        self.start_date = as_date("start_date", start_date)
        self.end_date = as_date("end_date", end_date)
        self.depends_on_past = depends_on_past or wait_for_downstream
        self.ignore_first_depends_on_past = ignore_first_depends_on_past
        self.wait_for_past_depends_before_skipping = wait_for_past_depends_before_skipping
        self.wait_for_downstream = wait_for_downstream
        self.pool = pool or DEFAULT_POOL
        self.pool_slots = as_count("pool_slots", pool_slots, minimum=1)
        self.priority_weight = as_count("priority_weight", priority_weight, minimum=None)
        self.weight_rule = read_rule(given("weight_rule", weight_rule))
        self.max_active_tis_per_dag = max_active_tis_per_dag
        self.max_active_tis_per_dagrun = max_active_tis_per_dagrun
        self.queue = queue or DEFAULT_QUEUE
        self.resources = resources
        self.executor = executor
        self.executor_config = executor_config or {}
        self.run_as_user = run_as_user
        self.on_execute_callback = on_execute_callback
        self.on_success_callback = on_success_callback
        self.on_failure_callback = on_failure_callback
        self.on_retry_callback = on_retry_callback
        self.on_skipped_callback = on_skipped_callback
        self._pre_execute_hook = pre_execute
        self._post_execute_hook = post_execute
        self.do_xcom_push = do_xcom_push
        self.multiple_outputs = multiple_outputs
        self.inlets = as_list(inlets)
        self.outlets = as_list(outlets)
        self.map_index_template = map_index_template
        self.render_template_as_native_obj = render_template_as_native_obj
        self.allow_nested_operators = allow_nested_operators
        self.owner: str = given("owner", owner)
        self.email = email
        self.email_on_retry = email_on_retry
        self.email_on_failure = email_on_failure
        self.doc = doc
        self.doc_md = doc_md
        self.doc_json = doc_json
        self.doc_yaml = doc_yaml
        self.doc_rst = doc_rst
        self.task_display_name = task_display_name or self.task_id
        self._logger_name = logger_name
        if isinstance(self.template_fields, str):
            self.template_fields = [self.template_fields]
        if trigger_rule in RULE_VERSIONS:
            self.note_proof(RULE_VERSIONS[trigger_rule], f"trigger_rule={str(trigger_rule)!r}")
        self._read_options(
            options, default_args or {}, not dag or dag.airflow_version is AirflowVersion.NATIVE
        )
        if _airflow_from_mapped:
            self._dag = dag
        elif dag is not None:
            dag.add_task(self)
            self.join_scope()

    @classmethod
    def partial(cls, **kwargs: Any) -> OperatorPartial:
        """The arguments that every instance of a mapped task shares. Call `expand` on the result."""
        from rayflow.sdk.mapping.operator import OperatorPartial

        return OperatorPartial(cls, kwargs)

    def _read_options(self, options: dict[str, Any], defaults: Mapping[str, Any], is_native: bool) -> None:
        """Take the arguments that only Airflow 2 or only rayflow has, and refuse any others."""
        if "task_concurrency" in options:
            self.note_proof(AirflowVersion.TWO, "task_concurrency=")
        if (limit := options.pop("task_concurrency", defaults.get("task_concurrency"))) is not None:
            self.max_active_tis_per_dag = limit
        for name in options:
            if name not in RAY_OPTIONS:
                known = [*parameter_names(self.operator_class), *RAY_OPTIONS]
                raise unknown_argument(f"{self.operator_name} {self.task_id!r}", name, known)
        # These are kept in one dict because subclasses have attributes of their own with names like `memory`.
        # A default is not meant for Ray if such a subclass takes it, or if the file was written for Airflow.
        inherited = {
            n: defaults[n]
            for n in RAY_OPTIONS
            if is_native and n in defaults and n not in parameter_names(self.operator_class)
        }
        given = inherited | options | {"resources": self.resources}
        self.ray_options = {name: value for name, value in given.items() if value is not None}
        read_placement(self.ray_options, self.executor_config, self.queue)

    def note_proof(self, version: AirflowVersion, why: str) -> None:
        """Record that only this version of Airflow would take the task's arguments."""
        proofs = self._dag.proofs if self._dag else self.version_proofs
        proofs.setdefault(version, f"{why} in task {self.task_id!r}")

    def link_inputs(self) -> list[Reference]:
        """Put this task after those whose outputs it is given, and return those outputs."""
        inputs = list(references_in(self)) if self.template_fields or self.is_mapped else []
        if inputs:
            self.set_upstream([task for task, _ in inputs])
        if self.expand_input and self._dag:
            self._dag.mapped_over.update(task.task_id for task, _ in self.expand_input.producers())
        return inputs

    set_xcomargs_dependencies = link_inputs

    def add_inlets(self, inlets: Iterable[Any]) -> None:
        self.inlets.extend(inlets)

    def add_outlets(self, outlets: Iterable[Any]) -> None:
        self.outlets.extend(outlets)

    @property
    def extra_links(self) -> list[str]:
        return sorted({link.name for link in self.operator_extra_links})

    def __repr__(self) -> str:
        return f"<Task({self.task_type}): {getattr(self, 'task_id', '?')}>"

    @property
    def operator_class(self) -> type[BaseOperator]:
        return type(self)

    @property
    def task_type(self) -> str:
        return self.operator_class.__name__

    @property
    def operator_name(self) -> str:
        return str(getattr(self, "custom_operator_name", self.task_type))

    @property
    def output(self) -> XComArg:
        """The task's return value, to pass to another task."""
        return XComArg(self)
