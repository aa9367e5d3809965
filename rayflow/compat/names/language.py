"""The names of the DAG language itself."""

from rayflow.compat.names import schedules
from rayflow.compat.names.table import Names, merge, take

_DAG = take("sdk.dag", "DAG")
_DAG_DECORATOR = take("sdk.decorators.dag", "dag")
_TASK = take("sdk.decorators.task", "task")
_GROUP_DECORATOR = take("sdk.decorators.task_group", "task_group")
_DECORATORS = _DAG_DECORATOR | _TASK | _GROUP_DECORATOR | take("sdk.decorators.marks", "setup teardown")
_DECORATOR_PARTS = take("sdk.decorators.operators", "DecoratedOperator get_unique_task_id") | take(
    "sdk.decorators.task", "task_decorator_factory", TaskDecorator="TaskDecorators"
)
_GROUP = take("sdk.task_group", "MappedTaskGroup TaskGroup")
_CHAINS = take("sdk.dependencies", "chain chain_linear cross_downstream")
_LABEL = take("sdk.labels", "EdgeModifier Label")
_OPERATOR = take("sdk.operator", "BaseOperator")
_OPERATOR_MODULE = _OPERATOR | _CHAINS | take("sdk.defaults", "BaseOperatorMeta")
_APPLY_DEFAULTS = take("sdk.defaults", "apply_defaults")
_XCOM_ARG = take("sdk.xcom_arg", "XComArg", PlainXComArg="XComArg")
_XCOM_KEY = take("model.values", XCOM_RETURN_KEY="RETURN_VALUE")
_PARAM = take("sdk.params", "Param")
_PARAMS = take("sdk.params", "DagParam Param ParamsDict")
_VARIABLE = take("sdk.variables", "Variable")
_CONTEXT = take("sdk.context", "Context")
_CURRENT_CONTEXT = take("sdk.context", "get_current_context")
_TASK_INSTANCE = take("sdk.task_instance", "TaskInstance")
_DAG_RUN = take("sdk.dag_run", "DagRun")
_NOTIFIER = take("sdk.callbacks", "BaseNotifier")
_LITERAL = take("sdk.templates", literal="LiteralValue")
_NOT_SET = take("sdk.sentinels", "NOTSET ArgNotSet is_arg_set")
_TRIGGER_RULE = take("sdk.states", TriggerRule="AirflowTriggerRule")
_WEIGHT_RULE = take("model.states", "WeightRule")
_STATES = take("model.states", DagRunState="RunState", TaskInstanceState="TaskState")
_MACROS = take(
    "sdk.macros",
    "datetime datetime_diff_for_humans dateutil ds_add ds_format json random time timedelta uuid",
)
_TIMEZONE = take(
    "sdk.timezone",
    "coerce_datetime convert_to_utc datetime is_localized is_naive make_aware make_naive parse "
    "parse_timezone utc utcnow",
)
_EXCEPTIONS = take(
    "sdk.exceptions",
    """
    AirflowBadRequest AirflowClusterPolicyError AirflowClusterPolicySkipDag AirflowClusterPolicyViolation
    AirflowConfigException AirflowDagCycleException AirflowDagDuplicatedIdException AirflowException
    AirflowFailException AirflowFileParseException AirflowNotFoundException
    AirflowOptionalProviderFeatureException AirflowProviderDeprecationWarning AirflowRuntimeError
    AirflowSensorTimeout AirflowSkipException AirflowTaskTerminated AirflowTaskTimeout
    AirflowTimetableInvalid ConnectionNotUnique DagNotFound DagRunAlreadyExists DagRunNotFound
    DeserializingResultError DuplicateTaskIdFound ParamValidationError PoolNotFound RemovedInAirflow3Warning
    RemovedInAirflow4Warning SerializationError TaskAlreadyInTaskGroup TaskDeferralError TaskDeferralTimeout
    TaskInstanceNotFound TaskNotFound UnmappableXComTypePushed XComForMappingNotPushed XComNotFound
    """,
)

_BASH = take("sdk.operators.bash", "BashOperator")
_SUBPROCESS = take("sdk.subprocess_hook", "SubprocessHook SubprocessResult")
_PYTHON = take("sdk.operators.python", "BranchPythonOperator PythonOperator ShortCircuitOperator")
_SKIP = take("sdk.operators.branch", "SkipMixin")
_BRANCH = take("sdk.operators.branch", "BaseBranchOperator BranchMixIn")
_EMPTY = take("sdk.operators.empty", "EmptyOperator")
_DUMMY = take("sdk.operators.empty", "EmptyOperator", DummyOperator="EmptyOperator")

_AIRFLOW_3 = {
    "airflow.sdk": (
        (_DAG | _DECORATORS | _GROUP | _CHAINS | _LABEL | _OPERATOR | _XCOM_ARG | _PARAMS | _VARIABLE)
        | (_CONTEXT | _CURRENT_CONTEXT | _NOTIFIER | _TRIGGER_RULE | _WEIGHT_RULE | _STATES | _SKIP | _BRANCH)
        | (_LITERAL | {"macros": "sdk.macros"})
    ),
    "airflow.sdk.bases.branch": _BRANCH,
    "airflow.sdk.bases.decorator": _DECORATOR_PARTS | take("sdk.context", "determine_kwargs"),
    "airflow.sdk.bases.notifier": _NOTIFIER,
    "airflow.sdk.bases.operator": _OPERATOR_MODULE,
    "airflow.sdk.bases.skipmixin": _SKIP,
    "airflow.sdk.definitions._internal.types": _NOT_SET,
    "airflow.sdk.definitions.context": _CONTEXT | _CURRENT_CONTEXT,
    "airflow.sdk.definitions.dag": _DAG | _DAG_DECORATOR,
    "airflow.sdk.definitions.decorators": _DECORATORS,
    "airflow.sdk.definitions.edges": _LABEL,
    "airflow.sdk.definitions.param": _PARAMS,
    "airflow.sdk.definitions.taskgroup": _GROUP,
    "airflow.sdk.definitions.variable": _VARIABLE,
    "airflow.sdk.definitions.xcom_arg": _XCOM_ARG,
    "airflow.sdk.exceptions": _EXCEPTIONS,
    "airflow.sdk.execution_time.macros": _MACROS,
    "airflow.sdk.execution_time.task_runner": take("sdk.task_instance", RuntimeTaskInstance="TaskInstance"),
    "airflow.sdk.timezone": _TIMEZONE,
    "airflow.sdk.types": take("sdk.task_instance", RuntimeTaskInstanceProtocol="TaskInstance")
    | take("sdk.dag_run", DagRunProtocol="DagRun"),
    "airflow.task.trigger_rule": _TRIGGER_RULE,
    "airflow.task.weight_rule": _WEIGHT_RULE,
    "airflow.providers.standard.hooks.subprocess": _SUBPROCESS,
    "airflow.providers.standard.operators.bash": _BASH,
    "airflow.providers.standard.operators.branch": _BRANCH,
    "airflow.providers.standard.operators.empty": _EMPTY,
    "airflow.providers.standard.operators.python": _PYTHON | _CURRENT_CONTEXT,
    "airflow.providers.standard.utils.skipmixin": _SKIP,
}

_AIRFLOW_2 = {
    "airflow": _DAG | take("sdk.xcom_arg", "XComArg") | take("sdk.exceptions", "AirflowException"),
    "airflow.decorators": _DECORATORS,
    "airflow.decorators.base": _DECORATOR_PARTS,
    "airflow.exceptions": _EXCEPTIONS,
    "airflow.hooks.subprocess": _SUBPROCESS,
    "airflow.macros": _MACROS,
    "airflow.models": _DAG | _OPERATOR | _PARAM | _VARIABLE | _TASK_INSTANCE | _DAG_RUN | _SKIP,
    "airflow.models.baseoperator": _OPERATOR_MODULE,
    "airflow.models.dag": _DAG | _DAG_DECORATOR,
    "airflow.models.dagrun": _DAG_RUN,
    "airflow.models.param": _PARAMS,
    "airflow.models.skipmixin": _SKIP,
    "airflow.models.taskinstance": _TASK_INSTANCE,
    "airflow.models.variable": _VARIABLE,
    "airflow.models.xcom": _XCOM_KEY,
    "airflow.models.xcom_arg": _XCOM_ARG,
    "airflow.notifications.basenotifier": _NOTIFIER,
    "airflow.operators.bash": _BASH,
    "airflow.operators.branch": _BRANCH,
    "airflow.operators.dummy": _DUMMY,
    "airflow.operators.empty": _EMPTY,
    "airflow.operators.python": _PYTHON | _CURRENT_CONTEXT | _TASK,
    "airflow.utils": _APPLY_DEFAULTS,
    "airflow.utils.context": _CONTEXT,
    "airflow.utils.dates": take("sdk.timezone", "days_ago"),
    "airflow.utils.decorators": _APPLY_DEFAULTS,
    "airflow.utils.edgemodifier": _LABEL,
    "airflow.utils.helpers": _CHAINS | take("sdk.names", "validate_key"),
    "airflow.utils.log.logging_mixin": take("sdk.log", "LoggingMixin"),
    "airflow.utils.operator_helpers": take("sdk.context", "determine_kwargs"),
    "airflow.utils.state": _STATES | take("sdk.states", "State"),
    "airflow.utils.task_group": _GROUP,
    "airflow.utils.template": _LITERAL,
    "airflow.utils.timezone": _TIMEZONE,
    "airflow.utils.trigger_rule": _TRIGGER_RULE,
    "airflow.utils.types": _NOT_SET | take("sdk.states", "DagRunType"),
    "airflow.utils.weight_rule": _WEIGHT_RULE,
    "airflow.utils.xcom": _XCOM_KEY,
}

_AIRFLOW_1 = {
    "airflow.operators.bash_operator": _BASH,
    "airflow.operators.branch_operator": _BRANCH,
    "airflow.operators.dummy_operator": _DUMMY,
    "airflow.operators.python_operator": _PYTHON,
}

_MAPPED = take("sdk.mapping.operator", "MappedOperator OperatorPartial")
_LAZY_SEQUENCE = take("sdk.mapping.sequences", "LazyXComSequence", LazyXComSelectSequence="LazyXComSequence")
_SETUP = take("sdk.decorators.marks", setup_task="setup", teardown_task="teardown") | take(
    "sdk.scopes", "ContextWrapper", context_wrapper="ContextWrapper"
)
_XCOM = take("sdk.xcom", "BaseXCom XCom")
_LINK = take("sdk.links", "BaseOperatorLink")
_KEY = take("sdk.links", "TaskInstanceKey")
_PARSING = take("sdk.context", "get_parsing_context")
_RETRY = take("sdk.retry_policy", "ExceptionRetryPolicy RetryAction RetryDecision RetryPolicy RetryRule")
_DEADLINE = take("sdk.deadlines", "DeadlineAlert DeadlineReference")
_DEADLINE_CALLBACKS = take("sdk.deadlines", "AsyncCallback SyncCallback")
_RESULT = take("sdk.decorators.marks", "result")
_NEVER_EXPIRE = take("sdk.state_stores", "NEVER_EXPIRE")
_RESUMABLE = take("sdk.operators.resumable", "ResumableJobMixin")

_TASK_PARTS = {
    "airflow.sdk.execution_time.context": _NEVER_EXPIRE,
    "airflow.sdk": _LINK
    | _XCOM
    | _PARSING
    | _RETRY
    | _DEADLINE
    | _DEADLINE_CALLBACKS
    | _RESULT
    | _TASK_INSTANCE
    | _NEVER_EXPIRE
    | _RESUMABLE,
    "airflow.sdk.bases.resumablejobmixin": _RESUMABLE,
    "airflow.sdk.bases.operatorlink": _LINK,
    "airflow.sdk.bases.xcom": _XCOM,
    "airflow.sdk.definitions.callback": _DEADLINE_CALLBACKS,
    "airflow.sdk.definitions.context": _PARSING,
    "airflow.sdk.definitions.deadline": _DEADLINE | _DEADLINE_CALLBACKS,
    "airflow.sdk.definitions.decorators": _RESULT,
    "airflow.sdk.definitions.decorators.setup_teardown": _SETUP,
    "airflow.sdk.definitions.mappedoperator": _MAPPED,
    "airflow.sdk.definitions.retry_policy": _RETRY,
    "airflow.sdk.execution_time.lazy_sequence": _LAZY_SEQUENCE,
    "airflow.sdk.execution_time.xcom": _XCOM,
    "airflow.sdk.types": _KEY,
    "airflow.decorators.setup_teardown": _SETUP,
    "airflow.lineage.entities": take("sdk.lineage", "Column File Table Tag User"),
    "airflow.models": _MAPPED | _XCOM | _LINK,
    "airflow.models.baseoperator": _LINK,
    "airflow.models.baseoperatorlink": _LINK,
    "airflow.models.mappedoperator": _MAPPED,
    "airflow.models.taskinstance": _KEY | _CONTEXT,
    "airflow.models.taskinstancekey": _KEY,
    "airflow.models.xcom": _XCOM | _LAZY_SEQUENCE,
    "airflow.task.priority_strategy": take("sdk.weights", "PriorityWeightStrategy"),
    "airflow.utils.dag_parsing_context": _PARSING,
}

MODULES: dict[str, Names] = merge(_AIRFLOW_3, _AIRFLOW_2, _AIRFLOW_1, _TASK_PARTS, schedules.MODULES)
