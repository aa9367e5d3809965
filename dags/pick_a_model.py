"""Train a small model over shards, for each of several penalties, and pick the best. It needs NumPy.

Run it with `rayflow run dags/pick_a_model.py`. The shards pass between tasks as mapped files. Run it again
and they come from the cache; give it `--conf '{"seed": 2}'` and they are made anew.
"""

import numpy as np

from rayflow import Param, dag, task

SHARDS = 4
ROWS = 20_000
FEATURES = 16
PENALTIES = [0.0, 1e2, 1e4, 1e6]


@dag(params={"seed": Param(1, type="integer", minimum=0)}, tags=["example"])
def pick_a_model():
    @task(cache=True)
    def make_shard(number, params=None):
        """Stands for an expensive extract: rows of features, and a target that depends on them."""
        truth = np.random.default_rng(params["seed"]).normal(size=FEATURES)
        chance = np.random.default_rng([params["seed"], number + 1])
        features = chance.normal(size=(ROWS, FEATURES))
        return {"features": features, "target": features @ truth + chance.normal(scale=0.5, size=ROWS)}

    @task
    def summarise(shard):
        """All that ridge regression needs of a shard."""
        features = shard["features"]
        return features.T @ features, features.T @ shard["target"]

    @task
    def fit(summaries, held_out, penalty):
        gram, moment = (sum(parts) for parts in zip(*summaries, strict=True))
        weights = np.linalg.solve(gram + penalty * np.eye(FEATURES), moment)
        error = np.sqrt(np.mean((held_out["features"] @ weights - held_out["target"]) ** 2))
        return {"penalty": penalty, "error": error, "weights": weights}

    @task
    def pick(models):
        return min(models, key=lambda model: model["error"])

    summaries = summarise.expand(shard=make_shard.expand(number=range(SHARDS)))
    held_out = make_shard.override(task_id="hold_out")(SHARDS)
    pick(fit.partial(summaries=summaries, held_out=held_out).expand(penalty=PENALTIES))


pick_a_model()
