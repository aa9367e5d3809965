"""The dispatcher's rules, with the test standing in for Ray and the carriers."""

import asyncio
from datetime import UTC, datetime

from rayflow.model.code import Code
from rayflow.model.dialects import AirflowVersion
from rayflow.model.dispatch import Node, Orders, Policy, Poll, Result
from rayflow.model.events import JobEnded, Stop
from rayflow.model.jobs import Attempt, Ending, Job, Outcome
from rayflow.model.keys import RunKey, TaskKey
from rayflow.model.records import RunRecord, TaskRecord
from rayflow.model.spec import Resources
from rayflow.model.states import RunState, RunType
from rayflow.services.dispatcher import Dispatcher, Loss

RUN = RunRecord(
    key=RunKey("d", "r"),
    version_id="v",
    airflow_version=AirflowVersion.THREE,
    run_type=RunType.MANUAL,
    state=RunState.RUNNING,
    run_after=datetime(2027, 1, 1, tzinfo=UTC),
)


def job(job_id, **resources):
    work = Attempt(run=RUN, task=TaskRecord(key=TaskKey("d", "r", f"t{job_id}")))
    code = Code("b", "d.py", "file", AirflowVersion.THREE)
    return Job(job_id=job_id, work=work, code=code, resources=Resources(**resources), granted=not resources)


def success(job_id):
    return Result(JobEnded(job_id, Outcome(ending=Ending.SUCCESS)))


class Rig:
    def __init__(self, nodes=("n1",), node_slots=32):
        self._nodes = [Node(name, {"CPU": 2}, {}) for name in nodes]
        self.carriers, self.delivered, self.cancelled = [], [], []
        policy = Policy(lease=30, kill_grace=1, load_timeout=1, max_log_size=1, max_value_size=1)
        self.dispatcher = Dispatcher(self, policy, name="d", scratch="", node_slots=node_slots, local=False)
        self.dispatcher.adopt(1, "first")
        while self.carriers:
            self.carriers.pop()["end"]([])

    def nodes(self):
        return list(self._nodes)

    def join(self, *nodes):
        self._nodes += nodes
        self.dispatcher.look_around()
        for warming in [carrier for carrier in self.carriers if not carrier["jobs"]]:
            self.carriers.remove(warming)
            warming["end"]([])

    def lose_a_node(self):
        self._nodes.pop()
        self.dispatcher.look_around()

    def submit(self, assignment, resources, node_id, on_end):
        ids = [each.job_id for each in assignment.jobs]
        self.carriers.append(
            {"id": assignment.carrier_id, "jobs": ids, "node": node_id, "end": on_end, "asks": resources}
        )
        return lambda: self.cancelled.append(ids)

    def deliver(self, scheduler, results):
        self.delivered += [(each.ended.job_id, each.ended.outcome.ending) for each in results]

    def order(self, *jobs, stops=(), settled=(), generation=1):
        self.dispatcher.obey(
            Orders(generation, list(jobs), [Stop(each, "stop") for each in stops], list(settled))
        )

    def poll(self, number, wait=True):
        return asyncio.run(self.dispatcher.poll(Poll(self.carriers[number]["id"], [], wait)))

    def loads(self):
        return [carrier["jobs"] for carrier in self.carriers]


def test_a_job_has_a_ray_task_of_its_own_until_the_warm_workers_are_taken():
    rig = Rig()
    for number in (1, 2, 3):
        rig.order(job(number))
    assert rig.loads() == [[1], [2]]
    assert [each.job_id for each in rig.poll(0).jobs] == [3]


def test_a_job_that_its_carrier_never_got_is_placed_again_and_no_other_is():
    rig = Rig()
    rig.order(job(1), job(2))
    rig.order(job(3))
    rig.poll(0)
    rig.carriers[0]["end"]([success(1)])
    rig.order(job(1), job(2), job(3))
    assert rig.loads() == [[1], [2], [3]]


def test_a_new_leader_hears_of_unsettled_results_and_the_old_one_is_ignored():
    rig = Rig()
    rig.order(job(1), job(2))
    rig.carriers[0]["end"]([success(1)])
    rig.carriers[1]["end"]([success(2)])
    rig.order(settled=[2])
    assert rig.dispatcher.adopt(2, "second").held == {1}
    rig.order(job(3), generation=1)
    assert rig.loads() == [[1], [2]]
    assert rig.dispatcher.adopt(1, "first") is None


def test_a_job_that_waits_for_resources_is_revoked_and_may_not_start_late():
    rig = Rig()
    rig.order(job(1, num_gpus=1, queue="etl"))
    assert list(rig.carriers[0]["asks"].custom) == ["queue:etl"]
    rig.order(stops=[1])
    assert (rig.cancelled, rig.delivered) == ([[1]], [(1, Ending.NOT_STARTED)])
    assert rig.poll(0, wait=False).dismissed


def test_jobs_spread_over_nodes_within_their_slots():
    rig = Rig(nodes=("n1", "n2"), node_slots=3)
    rig.order(*map(job, range(8)))
    carried = [sum(len(c["jobs"]) for c in rig.carriers if c["node"] == node) for node in ("n1", "n2")]
    assert carried == [3, 3]


def test_a_clusters_only_node_keeps_to_its_slots_too():
    rig = Rig(node_slots=2)
    rig.order(*map(job, range(3)))
    assert (rig.loads(), rig.dispatcher.unplaced) == ([[0], [1]], [Resources()])


def test_a_node_that_lost_a_carrier_gets_no_job_until_it_has_answered_again():
    rig = Rig(nodes=("n1", "n2"))
    rig.order(job(1))
    lost = rig.carriers.pop()
    lost["end"](Loss("silent", node_lives=False))
    rig.order(job(2), job(3))
    assert lost["node"] not in {carrier["node"] for carrier in rig.carriers}
    assert sorted(rig.loads()) == [[2], [3]]


def test_plain_jobs_keep_off_a_head_with_no_cpus_and_off_reserved_nodes_while_there_is_another():
    rig = Rig(nodes=())
    rig.join(Node("head", {}, {}))
    rig.order(job(1))
    rig.join(Node("gpu", {"CPU": 8, "GPU": 1}, {"rayflow/reserved": "true"}), Node("cpu", {"CPU": 2}, {}))
    rig.order(job(2), job(3), job(4, runtime_env={"pip": ["x"]}))
    placed = {each["jobs"][0]: each for each in rig.carriers}
    assert [placed[number]["node"] for number in (1, 2, 3)] == ["head", "cpu", "cpu"]
    assert placed[4]["asks"].label_selector == {"ray.io/node-id": "!in(gpu,head)"}


def test_a_job_that_waits_in_ray_is_sent_again_when_a_node_goes_and_its_first_carrier_may_not_start():
    rig = Rig(nodes=("n1", "n2"))
    rig.order(job(1, num_cpus=1))
    rig.lose_a_node()
    assert (rig.cancelled, rig.loads(), rig.delivered) == ([[1]], [[1], [1]], [])
    assert rig.poll(0, wait=False).dismissed


def test_a_job_that_no_node_fits_is_named_with_what_is_lacking_and_takes_no_slot():
    rig = Rig(node_slots=2)
    rig.order(job(1, num_cpus=1, label_selector={"zone": "a"}))
    rig.dispatcher.look_around()
    standing = rig.dispatcher.standing()
    assert (standing.slots, standing.stranded) == (3, {1: "the label zone=a"})
    rig.join(Node("n2", {"CPU": 1}, {"zone": "a"}))
    assert rig.dispatcher.standing().stranded == {}
