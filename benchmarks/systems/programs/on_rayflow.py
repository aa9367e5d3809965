"""The first submit starts a private instance, which lasts until this program ends."""

from orders import obey

import rayflow


def prepare(order):
    dags = rayflow.load(order.file)

    def run():
        for each in [rayflow.submit(dags[dag_id]) for dag_id in order.dags]:
            if each.wait(timeout=3600).state != "success":
                raise SystemExit(f"{each.dag_id} ended as {each.state}")

    return run


obey(prepare)
