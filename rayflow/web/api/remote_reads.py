"""The store's methods that a command line on another machine may call, each with its guard."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.responses import Response

import rayflow
from rayflow.client import accounts, remote
from rayflow.client.access import Level, level_of
from rayflow.client.masking import learn_secrets
from rayflow.model.commands import DeletePool, PauseDag, SetPool
from rayflow.sdk.masking import redact
from rayflow.sdk.values import encode, to_plain
from rayflow.store.remote import signature
from rayflow.web.api.assets import visible_events
from rayflow.web.api.lists import Count
from rayflow.web.api.reports import visible_files
from rayflow.web.calls import Call
from rayflow.web.routing import Routes

routes = Routes(remote.PATH)

_Guard = Callable[..., Any]
"""It takes the call, the store's method and its arguments, and gives what the user may have."""


def _of_one_dag(call: Call, method: Any, first: Any, *others: Any) -> Any:
    call.require_on(Level.VIEW, first if isinstance(first, str) else first.dag_id)
    return method(first, *others)


def _filtered(by: str) -> _Guard:
    def guard(call: Call, method: Any) -> Any:
        sees, dag_id = call.dag_filter(), operator.attrgetter(by)
        return [one for one in method() if sees(dag_id(one))]

    return guard


def _runs(call: Call, method: Any, request: Any) -> Any:
    for dag_id in request.dag_ids or ():
        call.require_on(Level.VIEW, dag_id)
    if request.dag_ids is not None or not call.visible():
        return method(request)
    sees = call.dag_filter()
    return [run for run in method(replace(request, limit=None)) if sees(run.key.dag_id)][: request.limit]


def _values(call: Call, method: Any, request: Any) -> Any:
    call.require_on(Level.VIEW, request.run.dag_id)
    learn_secrets(call.session)
    return [replace(one, value=encode(redact(to_plain(one.value), one.key))) for one in method(request)]


def _version(call: Call, method: Any, version_id: str) -> Any:
    version = method(version_id)
    call.require_on(Level.VIEW, version.spec.dag_id)
    return version


def _versions(call: Call, method: Any, version_ids: list[str]) -> Any:
    sees = call.dag_filter()
    return {name: version for name, version in method(version_ids).items() if sees(version.spec.dag_id)}


def _questions(call: Call, method: Any) -> Any:
    waits = _filtered("key.dag_id")(call, method)
    return [replace(one, deferral=replace(one.deferral, arguments=None)) for one in waits]


def _ready_counts(call: Call, method: Any) -> Any:
    sees = call.dag_filter()
    return [row for row in method() if sees(call.site.catalogue.spec(row[0]).dag_id)]


def _pending(call: Call, method: Any) -> Any:
    sees, sees_pools = call.dag_filter(), level_of(call.user) >= Level.VIEW
    return [
        (number, one)
        for number, one in method()
        if (isinstance(one, SetPool | DeletePool) and sees_pools)
        or (isinstance(one, PauseDag) and sees(one.dag_id))
    ]


def _events(call: Call, method: Any, *arguments: Any) -> Any:
    for run in filter(None, (getattr(one, "consumed_by", None) for one in arguments)):
        call.require_on(Level.VIEW, run.dag_id)
    return [replace(one, extra=redact(one.extra)) for one in visible_events(call, method(*arguments))]


def _secrets(call: Call, method: Any, *arguments: Any) -> Any:
    call.require(Level.CONFIGURE)
    result = method(*arguments)
    if method.__name__ == "put":
        for one in arguments:
            accounts.audit(call.session, call.user.username, f"set_{one.kind}", key=one.key)
    elif method.__name__ == "delete" and result:
        accounts.audit(call.session, call.user.username, f"delete_{arguments[0]}", key=arguments[1])
    return result


def _queued_events(call: Call, method: Any, dag_id: str) -> Any:
    return _events(call, _of_one_dag, call, method, dag_id)


def _pools(call: Call, method: Any) -> Any:
    return method() if level_of(call.user) >= Level.VIEW else []


def _for_each(names: str, guard: _Guard) -> dict[str, _Guard]:
    return dict.fromkeys(names.split(), guard)


GUARDS: dict[str, _Guard] = {
    **_for_each("runs.get runs.tasks runs.tries dags.get", _of_one_dag),
    **_for_each("dags.files listings.broken_files", lambda call, method: visible_files(call, method())),
    **_for_each("leader.current services.live", lambda call, method: method()),
    **_for_each("assets.latest assets.events", _events),
    **_for_each("secrets.descriptions secrets.put secrets.delete", _secrets),
    "assets.queued": _queued_events,
    "logs.read": lambda call, *arguments: list(_of_one_dag(call, *arguments)),
    "dags.pools": _pools,
    "dags.all": _filtered("dag_id"),
    "dags.backfills": _filtered("request.dag_id"),
    "runs.open_launches": _filtered("key.dag_id"),
    "runs.questions": _questions,
    "runs.ready_counts": _ready_counts,
    "runs.find": _runs,
    "runs.xcoms": _values,
    "code.version": _version,
    "code.versions": _versions,
    "commands.pending": _pending,
}


@routes.on("POST", "/store/{method}", Level.SIGNED_IN, changes=False)
def call_store(call: Call, body: list[Any]) -> Response:
    name = call.path["method"]
    check_version(call)
    if name not in GUARDS:
        raise HTTPException(
            400, "this works only on the instance's own machine, with RAYFLOW_API_URL not set"
        )
    kinds = signature(name)[0] * (len(body) if name == "secrets.put" else 1)
    try:
        arguments = [
            msgspec.convert(value, kind) for value, kind in zip(body, kinds[: len(body)], strict=True)
        ]
        method = operator.attrgetter(name)(call.session.store)
        inspect.signature(method).bind(*arguments)
        msgspec.convert([getattr(one, "limit", None) for one in arguments], list[Count | None])
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise HTTPException(422, f"the arguments are not valid: {error}") from None
    result = GUARDS[name](call, method, *arguments)
    return Response(msgspec.msgpack.encode(result), media_type="application/msgpack")


def check_version(call: Call) -> None:
    if call.request.headers.get(remote.VERSION_HEADER) != rayflow.__version__:
        raise HTTPException(
            400, f"the server is rayflow {rayflow.__version__}; install that version here too"
        )
