"""Answers the requests of user code that the store can answer by itself."""

from typing import Any

from rayflow.model.blobs import BlobRequest
from rayflow.model.entries import EntryRequest
from rayflow.model.errors import RayflowError
from rayflow.model.requests import (
    FindRuns,
    GetAssetEvents,
    GetBundle,
    GetContents,
    GetDag,
    GetTasks,
    GetVersions,
    GetXComs,
    Request,
)
from rayflow.model.secrets import SECRET_REQUESTS
from rayflow.services.home import answer_about_secrets, seed_from_home
from rayflow.store import Store


def look_up(store: Store, request: Request[Any]) -> Any:
    if isinstance(request, SECRET_REQUESTS):
        if store.is_in_memory:
            seed_from_home(store)
        return answer_about_secrets(store, request)
    if isinstance(request, EntryRequest):
        return store.entries.answer(request)
    if isinstance(
        request, BlobRequest
    ):  # Only from user code in this process; a carrier answers for its jobs.
        return store.blobs.scratch(request)
    match request:
        case GetXComs():
            return store.runs.xcoms(request)
        case GetTasks(run, task_ids):
            return store.runs.tasks(run, task_ids)
        case FindRuns():
            return store.runs.find(request)
        case GetAssetEvents():
            return store.assets.events(request)
        case GetDag(dag_id):
            dag = store.dags.get(dag_id)
            return (dag, store.code.version(dag.version_id).spec) if dag and dag.present else None
        case GetVersions(version_ids):
            return store.code.versions(version_ids)
        case GetBundle(bundle_id):
            return store.code.bundle(bundle_id)
        case GetContents(digests):
            return store.code.contents(digests)
    raise RayflowError(f"{type(request).__name__} can be asked only by a running task")
