"""The jobs that no live node could run. Ray would keep them waiting for ever, and tell nobody."""

from collections.abc import Mapping, Sequence

from rayflow.model.dispatch import Node
from rayflow.model.spec import Resources
from rayflow.services.placement import fits_any, lacking


class Stranded:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._since: dict[int, float] = {}
        self.lacks: dict[int, str] = {}
        """What each job asks for in vain."""

    def review(self, waiting: Mapping[int, Resources], nodes: Sequence[Node], now: float) -> dict[int, str]:
        """Take note of the jobs that wait in Ray, and give those that are to fail now, each with why."""
        self.lacks = {
            job_id: lacking(resources, nodes)
            for job_id, resources in waiting.items()
            if not fits_any(resources, nodes)
        }
        self._since = {job_id: self._since.get(job_id, now) for job_id in self.lacks}
        return {
            job_id: f"no node had {self.lacks[job_id]} for {self._timeout:g} s (RAYFLOW_QUEUED_TIMEOUT)"
            for job_id, since in self._since.items()
            if now >= since + self._timeout
        }
