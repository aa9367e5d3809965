"""The address of each page. All give the same frame, which `static/router.js` fills."""

from urllib.parse import quote

from msgspec import Struct
from starlette.responses import RedirectResponse, Response

from rayflow.client.access import Level
from rayflow.model.keys import UNMAPPED
from rayflow.web.calls import Call
from rayflow.web.rendering import page
from rayflow.web.routing import Routes

routes = Routes()

_RUN = "/dags/{dag_id}/runs/{run_id}"
_PAGES = {
    # Somebody with no built-in role may still have DAGs, by their `access_control`.
    Level.SIGNED_IN: ["/", "/dags", "/approvals"],
    Level.VIEW: [
        *("/assets", "/pools", "/dags/{dag_id}", _RUN),
        *(f"/dags/{{dag_id}}/{tab}" for tab in ("graph", "runs", "calendar", "trends", "code", "docs")),
        *(f"{_RUN}/tasks/{{task_id}}", f"{_RUN}/tasks/{{task_id}}/mapped/{{map_index}}"),
    ],
    Level.CONFIGURE: ["/variables", "/connections"],
    Level.ADMINISTER: ["/users", "/audit"],
}


def frame(call: Call) -> Response:
    return page(call, "frame.html")


for _level, _paths in _PAGES.items():
    for _path in _paths:
        routes.get(_path, _level)(frame)


class _GridPlace(Struct):
    dag_run_id: str = ""
    task_id: str = ""
    map_index: int = UNMAPPED


@routes.get("/home", Level.SIGNED_IN)
def airflow_2_home(call: Call) -> Response:
    return RedirectResponse(call.url("/dags"), 303)


@routes.get("/dags/{dag_id}/grid", Level.VIEW)
def airflow_2_grid(call: Call) -> Response:
    """Bookmarks and old alerts have this address, and so do the links that DAG code puts together."""
    place = call.query(_GridPlace)
    parts = ["dags", call.path["dag_id"]]
    if place.dag_run_id:
        # A link that was put together by hand has the `+` of the run's offset unescaped.
        parts += ["runs", place.dag_run_id.replace(" 00:00", "+00:00")]
        if place.task_id:
            parts += ["tasks", place.task_id]
            if place.map_index != UNMAPPED:
                parts += ["mapped", str(place.map_index)]
    return RedirectResponse(call.url("".join(f"/{quote(part, safe='')}" for part in parts)), 303)
