"""The real engine, journal, leader and dispatcher, on a virtual clock, driven by one seed."""

import asyncio
import contextlib
import random
from collections import Counter, deque
from concurrent.futures import Future
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from msgspec.structs import replace

from rayflow.model.code import Bundle, Shipment
from rayflow.model.commands import CancelRun, Choice, ClearTasks, SetPool, SetTaskStates, TriggerRun
from rayflow.model.errors import DatabaseUnavailableError, NotLeaderError
from rayflow.model.jobs import Attempt
from rayflow.model.keys import RunKey
from rayflow.model.leader import Holder
from rayflow.model.pools import PoolRecord
from rayflow.model.records import LaunchRecord
from rayflow.model.spec import FixedLength, GroupSpec, OutputLength
from rayflow.model.states import FINISHED_RUN_STATES, FINISHED_TASK_STATES, LaunchState, TaskState
from rayflow.services import dispatcher, outages, term, unsettled
from rayflow.services.callers import Callers
from tests.engine.bench import dag, task
from tests.engine.test_properties import random_tasks, with_everything
from tests.simulation.nodes import POLICY, Cluster

POOLS = {"a": 2, "b": 3}
EPOCH = 1_800_000_000
MOST_STEPS = 20_000


class CrashError(Exception):
    """The scheduler's process dies here."""


class World:
    def __init__(self, store, seed):
        self.store, self.rng, self.now = store, random.Random(seed), float(EPOCH)
        rng = self.rng
        tasks = [task("source"), *(with_everything(rng, one) for one in random_tasks(rng)[:6])]
        groups = (
            GroupSpec(group_id="g", expand=(OutputLength("source"),)),
            GroupSpec(group_id="h", expand=(FixedLength(2),)),
        )
        version = dag(*tasks, groups=groups, max_active_runs=2, dagrun_timeout=rng.choice([None, None, 60]))
        bundle = Bundle("", {})
        self.version = replace(
            version,
            spec=replace(version.spec, dag_id=f"d{seed}"),
            code=replace(version.code, bundle_id=bundle.identify()),
        )
        store.code.put(Shipment((self.version,), bundle, {}))
        self.runs = [RunKey(f"d{seed}", name) for name in "xyz"[: rng.randint(1, 3)]]
        self.slots = rng.randint(1, 6)
        self.loses_nodes = rng.random() < 0.6
        self.harsh = True
        self.network, self.orders, self.carriers, self.inbox = [], deque(), [], []
        self.bodies, self.started, self.grants = {}, Counter(), set()
        self.term = self.deposed = None
        self.leader = ""
        self.terms = 0
        self.dispatcher = self._new_dispatcher()

    async def play(self):
        for name, slots in POOLS.items():
            self.store.commands.add(SetPool(pool=PoolRecord(name, slots)))
        for key in self.runs * 2:
            self.store.commands.add(
                TriggerRun(key=key, version_id=self.version.identify(), run_after=self._date())
            )
        faults_end = self.rng.randint(20, 250)
        for step in range(MOST_STEPS):
            self.harsh = step < faults_end
            if self.harsh and self.rng.random() < 0.06:
                self._harm()
            await self._step()
            if not self.harsh and self._is_at_rest():
                self._check_the_end()
                return
        raise AssertionError(f"stuck: {self.store.journal.snapshot().tasks}")

    # What the carriers call.

    def report(self, scheduler, results):
        copies = self.rng.choice([0, 1, 1, 1, 2]) if self.harsh else 1
        self.network += [lambda: scheduler == self.leader and self.inbox.extend(results)] * copies

    def consult(self, scheduler, event):
        question = term.Question(event, Future())
        if scheduler == self.leader and self.term is not None:
            self.inbox.append(question)
            self._schedule()
        heard = question.granted.done() and not (self.harsh and self.rng.random() < 0.1)
        return question.granted.result() if heard else None

    def start_body(self, job):
        if isinstance(job.work, Attempt):
            key, number = job.work.task.key, job.work.task.try_number
            assert job.job_id in self.grants, "a body started with no committed grant"
            assert key not in self.bodies, "two launches overlap"
            self.bodies[key] = job
            self.started[key, number] += 1
            assert self.started[key, number] == 1, "a try's body started twice"
            specs = {one.task_id: one for one in self.version.spec.tasks}
            running = [specs[key.task_id] for key in self.bodies]
            assert len(running) <= self.slots, "parallelism is exceeded"
            for pool, slots in POOLS.items():
                assert sum(one.pool_slots for one in running if one.pool == pool) <= slots, (
                    "a pool is exceeded"
                )
        return job

    def end_body(self, job):
        if isinstance(job.work, Attempt):
            del self.bodies[job.work.task.key]
        return job

    # What the scheduler calls.

    def adopt(self, generation):
        return self.dispatcher.adopt(generation, self.leader)

    def obey(self, orders):
        self.orders.append(orders)

    def commit(self, really, generation, records):
        chance = self.rng.random() if self.harsh else 1
        if chance < 0.03:
            raise CrashError
        if chance < 0.06:
            raise DatabaseUnavailableError("down")
        really(generation, records)
        assert generation == self.generation, "a deposed leader wrote"
        self.grants |= {
            one.job_id
            for one in records
            if isinstance(one, LaunchRecord) and one.state is LaunchState.GRANTED
        }
        if chance < 0.09:
            raise CrashError
        if chance < 0.12:
            raise DatabaseUnavailableError("the answer was lost")

    def _date(self):
        return datetime.fromtimestamp(self.now, UTC)

    def _new_dispatcher(self):
        return dispatcher.Dispatcher(Cluster(self), POLICY, name="", scratch="", node_slots=4, local=False)

    async def _step(self):
        rng = self.rng
        awake = [carrier for carrier in self.carriers if carrier.frozen_until <= self.now]
        choices = (
            ["network"] * len(self.network[:3]) + ["carrier"] * len(awake[:4]) + ["orders"] * len(self.orders)
        )
        match rng.choice([*choices, *["scheduler"] * (1 + 2 * bool(self.inbox)), "time"]):
            case "network":
                self.network.pop(rng.randrange(len(self.network)))()
            case "carrier":
                await rng.choice(awake).step()
            case "orders":  # Ray keeps one caller's calls in order.
                self.dispatcher.obey(self.orders.popleft())
            case "scheduler":
                self._schedule()
            case "time":
                await self._pass_time(awake, 0.1 if choices else 1)

    async def _pass_time(self, awake, seconds):
        self.now += seconds
        for carrier in list(self.carriers):
            carrier.guard()
        await asyncio.sleep(0)
        for carrier in awake:
            if carrier in self.carriers:
                await carrier.poll(wait=True)
        if self.terms:
            self.dispatcher.look_around()

    def _schedule(self):
        messages, self.inbox = self.inbox, []
        try:
            if self.term is None:
                self._lead()
                messages = [term.CheckCommands()]
            self.term.step(messages)
        except CrashError:
            self.term = None
            if self.orders and self.rng.random() < 0.5:
                self.orders.pop()

    def _lead(self):
        self.terms += 1
        self.leader = f"s{self.terms}"
        self.generation = self.store.leader.claim(Holder("simulated", "", 0), 3600)
        limits = {"parallelism": self.slots, "longest_silence": POLICY.longest_silence}
        self.term = term.Term(
            self.store, self, self.generation, callers=Callers(Path()), always_on=True, **limits
        )

    def _harm(self):
        rng, key = self.rng, self.rng.choice(self.runs)
        some = ((key, Choice(tasks=((rng.choice(self.version.spec.tasks).task_id, None),), downstream=True)),)
        commands = [
            CancelRun(key=key),
            ClearTasks(choices=some),
            SetTaskStates(choices=some, state=TaskState.SUCCESS),
        ]
        match rng.choice(
            ["command", "depose", "wake"] + ["crash", "freeze", "dispatcher"] * self.loses_nodes
        ):
            case "command":
                self.store.commands.add(rng.choice(commands))
                self.inbox.append(term.CheckCommands())
            case "depose" if self.term is not None:
                self.deposed = self.term
                self._lead()
                self.inbox = [term.CheckCommands()]
            case "wake" if self.deposed is not None:
                self.store.commands.add(rng.choice(commands))
                with contextlib.suppress(NotLeaderError, CrashError):
                    self.deposed.step([term.CheckCommands()])
                self.deposed = None
                self.inbox.append(term.CheckCommands())
            case "crash" if self.carriers:
                rng.choice(self.carriers).crash()
            case "freeze" if self.carriers:
                carrier = rng.choice(self.carriers)
                carrier.frozen_until = max(carrier.frozen_until, self.now + rng.uniform(0, 3 * POLICY.lease))
            case "dispatcher":
                for carrier in self.carriers:  # Ray ends those that it can reach.
                    if carrier.frozen_until <= self.now:
                        carrier.crash()
                self.dispatcher, self.term = self._new_dispatcher(), None
                self._schedule()

    def _is_at_rest(self):
        return self.term is not None and self.term.idle and not (self.inbox or self.carriers or self.orders)

    def _check_the_end(self):
        left = self.store.journal.snapshot()
        assert (left.runs, left.launches, left.calls, self.store.commands.pending()) == ((), (), (), [])
        for key in self.runs:
            assert self.store.runs.get(key).state in FINISHED_RUN_STATES
            assert {row.state for row in self.store.runs.tasks(key)} <= FINISHED_TASK_STATES
            causes = {one.cause for one in self.store.runs.tries(key)}
            lost = any("lost" in cause or "silent" in cause for cause in causes)
            assert self.loses_nodes or not lost, "a try was lost though its node was well"
            history = Counter(
                change for _, change in self.store.runs.transitions(key) if change.state == "running"
            )
            assert all(count == 1 for change, count in history.items() if change.task_id), (
                "history is doubled"
            )


def simulate(store, seed):
    world = World(store, seed)
    clock = SimpleNamespace(
        monotonic=lambda: world.now, time=lambda: world.now, time_ns=lambda: world.terms << 32, sleep=id
    )
    commit = store.journal.commit
    with contextlib.ExitStack() as stack:
        for module in (dispatcher, unsettled, term, outages):
            stack.enter_context(mock.patch.object(module, "time", clock))
        stack.enter_context(mock.patch.object(outages, "log"))
        stack.enter_context(mock.patch.object(term, "_now", world._date))
        stack.enter_context(
            mock.patch.object(store.journal, "commit", lambda *both: world.commit(commit, *both))
        )
        runner = stack.enter_context(asyncio.Runner())
        runner.get_loop().time = lambda: world.now - EPOCH
        try:
            runner.run(world.play())
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    return world
