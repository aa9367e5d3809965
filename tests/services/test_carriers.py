import asyncio
import random

from rayflow.model.dispatch import Node
from rayflow.model.spec import Resources
from rayflow.services.carriers import Carrier, NodeState, share_out


def node_with(loop, *loads):
    node = NodeState(Node("n", {"CPU": len(loads)}, {}))
    for load in loads:
        listening = loop.create_future()
        node.carriers.append(
            Carrier(0, node, dict.fromkeys(range(load)), 1, Resources(), listening=listening)
        )
    return node


def test_jobs_go_to_the_emptiest_carriers_within_each_nodes_slots():
    chance = random.Random(1)
    with asyncio.Runner() as runner:
        node = node_with(runner.get_loop(), 16, 4)
        assert list(share_out(12, [node], 0, None)) == [(node, node.carriers[1], 12)]
        for _ in range(200):
            loads = [[chance.randint(0, 6), chance.randint(0, 6)] for _ in range(chance.randint(1, 4))]
            nodes, count = [node_with(runner.get_loop(), *each) for each in loads], chance.randint(0, 40)
            assert sum(taken for _, _, taken in share_out(count, nodes, 0, None)) == count
            shares = list(share_out(count, nodes, 0, 12))
            assert all(one.load + sum(n for own, _, n in shares if own is one) <= 12 for one in nodes)
