"""Which commands cannot work through `RAYFLOW_API_URL`. They are refused, not quietly run on this machine."""

from collections.abc import Sequence

from rayflow.model.errors import RayflowError

NEED_THE_MACHINE = {
    *(
        "run",
        "standalone",
        "start",
        "restart",
        "stop",
        "status",
        "webserver",
        "api-server",
        "rotate-fernet-key",
        "users",
        "db",
        "import-airflow",
        "compare-airflow",
    ),
    *("variables get", "variables export"),
    *("connections get", "connections list", "connections test", "connections export"),
}


def check_reach(arguments: Sequence[str]) -> None:
    named = NEED_THE_MACHINE & {" ".join(arguments[:1]), " ".join(arguments[:2])}
    if not named or {"-h", "--help"} & set(arguments):
        return
    from rayflow.settings import load_settings

    if url := load_settings().api_url:
        raise RayflowError(
            f"rayflow {named.pop()} cannot work through {url}; run it on the instance's own machine, "
            "with RAYFLOW_API_URL not set"
        )
