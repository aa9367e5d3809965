"""Operators whose retry takes up the outside job of an earlier try."""

from typing import Any

from rayflow.sdk.context import Context


class ResumableJobMixin:
    """Call `execute_resumable` from `execute`. The job's id is kept in the task's state store.

    The operator has `submit_job(context)`, which gives the id; `get_job_status`, `poll_until_complete` and
    `get_job_result`, which take the id and the context; and `is_job_active` and `is_job_succeeded`, which
    take a status.
    """

    external_id_key = "remote_job_id"

    def __init__(self, *, durable: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.durable = durable

    def execute_resumable(self: Any, context: Context) -> Any:
        # A file that is read as Airflow 2 has no store.
        store = context.get("task_state_store") if self.durable else None
        if store is not None and (earlier := store.get(self.external_id_key)):
            status = self.get_job_status(earlier, context)
            self.log.info("An earlier try started the job %s, whose status is %s", earlier, status)
            if self.is_job_active(status):
                return self.poll_until_complete(earlier, context)
            if self.is_job_succeeded(status):
                return self.get_job_result(earlier, context)
        job = self.submit_job(context)
        if store is not None and job is not None:
            store.set(self.external_id_key, job)
        self.poll_until_complete(job, context)
        return self.get_job_result(job, context)
