"""The data of the pages that span DAGs."""

from typing import Any

from rayflow.client.access import Level, level_of
from rayflow.client.approvals import list_approvals
from rayflow.client.catalogue import Card
from rayflow.client.views import lineage, overview
from rayflow.web.calls import Call
from rayflow.web.pages.prose import markdown
from rayflow.web.routing import Routes

routes = Routes("/ui")

_MOST_APPROVALS = 100


def closed_files(call: Call) -> set[str]:
    """Those that define a DAG which the user may not see."""
    if level_of(call.user) is Level.ADMINISTER:
        return set()
    seen = {card.dag.dag_id for card in call.cards()}
    return {card.dag.file for card in call.site.catalogue.cards() if card.dag.dag_id not in seen}


def _visible(call: Call) -> tuple[list[Card], overview.MaySee]:
    """The cards answer for most DAGs, where the filter would ask the database about each."""
    cards, may_see = call.cards(), call.dag_filter()
    seen = {card.dag.dag_id for card in cards}
    return cards, lambda dag_id: dag_id in seen or may_see(dag_id)


@routes.get("/home", Level.SIGNED_IN)
def home(call: Call) -> dict[str, Any]:
    data = overview.overview(call.session, *_visible(call))
    if level_of(call.user) < Level.VIEW:
        return data | {"health": None, "nodes": 0, "broken": []}
    return data | {
        "broken": overview.broken_files(call.session, closed_files(call)),
        "ray_dashboard": call.site.settings.ray_dashboard_url,
    }


@routes.get("/dags", Level.SIGNED_IN)
def dag_list(call: Call) -> dict[str, Any]:
    data = overview.dag_list(call.session, *_visible(call), call.query(overview.DagSearch))
    operable = {card.dag.dag_id for card in call.cards(Level.OPERATE)}
    for dag in data["dags"]:
        dag["may_operate"] = dag["dag_id"] in operable
    return data


@routes.get("/approvals", Level.SIGNED_IN)
def approvals(call: Call) -> dict[str, Any]:
    may_see, only = call.dag_filter(), call.request.query_params.get("dag_id")
    asked = [one for one in list_approvals(call.session, only) if may_see(one.task.dag_id)]
    return {
        "total": len(asked),
        "first": [
            {
                "task": one.task,
                "approval": one.approval,
                "deadline": one.deadline,
                "body": markdown(one.approval.body),
                "may_answer": call.may(Level.OPERATE, one.task.dag_id)
                and _is_assigned(call, one.approval.assigned_users),
            }
            for one in asked[:_MOST_APPROVALS]
        ],
    }


@routes.get("/assets", Level.VIEW)
def assets(call: Call) -> list[dict[str, Any]]:
    return lineage.assets(call.session, *_visible(call))


def _is_assigned(call: Call, assigned: tuple[tuple[str, str], ...]) -> bool:
    return not assigned or any(call.user.username in one for one in assigned)
