"""Commands that start the services or look at them."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rayflow.cli.output import Format, Output, show

DagsFolder = Annotated[Path | None, typer.Option(help="By default, dags in RAYFLOW_HOME.")]
Port = Annotated[int | None, typer.Option("--port", "-p", help="That of the web UI; 8080 by default.")]
Host = Annotated[str | None, typer.Option("--hostname", "--host", "-H", help="127.0.0.1 by default.")]


def standalone(dags_folder: DagsFolder = None, port: Port = None, hostname: Host = None) -> None:
    """Run Ray, all the services and the web UI on this machine, until Ctrl-C."""
    from rayflow.client.standalone import serve
    from rayflow.settings import load_settings
    from rayflow.web import server

    settings = load_settings(dags_folder=dags_folder, web_port=port, web_host=hostname)
    ready = f"rayflow is ready at {server.address(settings)}, with its home in {settings.home}"
    serve(settings, lambda: print(ready, flush=True), beside=server.in_background(settings))


def webserver(port: Port = None, hostname: Host = None) -> None:
    """Serve the web UI and the REST API. Several may serve one database."""
    from rayflow.settings import load_settings
    from rayflow.web import server

    settings = load_settings(web_port=port, web_host=hostname)
    with server.listen(settings) as listener:
        print(f"The web UI is at {server.address(settings)}", flush=True)
        server.serve(settings, listener)


def start(
    dags_folder: DagsFolder = None,
    address: Annotated[
        str | None, typer.Option(help="Ray's. By default RAY_ADDRESS, or this node's.")
    ] = None,
    schedulers: Annotated[int, typer.Option(min=1, max=8, help="One leads; the others stand by.")] = 1,
    triggerers: Annotated[int, typer.Option(min=1, max=64, help="They share the deferred tasks.")] = 1,
    web: Annotated[bool, typer.Option("--web", help="Serve the web UI from this machine too.")] = False,
) -> None:
    """Put the services on the Ray cluster that this machine is a node of."""
    from rayflow.client import cluster
    from rayflow.settings import load_settings

    settings = load_settings(dags_folder=dags_folder)
    place = ""
    if web:
        from rayflow.web import server

        cluster.check_settings(settings)
        # The first password is shown here, so that it never reaches a log.
        server.listen(settings).close()
        place = f" at {server.address(settings)}"
    started = cluster.start(settings, address=address, schedulers=schedulers, triggerers=triggerers, web=web)
    for risk in started.risks:
        print(f"warning: {risk}", file=sys.stderr)
    print(f"rayflow is ready{place}; its log is {started.log}")


def restart() -> None:
    """Restart the schedulers and triggerers, as after an upgrade. Running tasks go on."""
    from rayflow.client import cluster
    from rayflow.client.session import current_session

    session, settings = current_session()
    cluster.restart(settings, session.store)
    print("rayflow is ready")


def stop() -> None:
    """Let running tasks end, for up to drain_timeout, and remove the services."""
    from rayflow.client import cluster
    from rayflow.settings import load_settings

    cluster.stop(load_settings())
    print("rayflow has stopped")


def status(output: Output = Format.TABLE) -> None:
    """List the live services. Exits 0 once they are ready."""
    from rayflow.client.session import current_session
    from rayflow.client.status import status as read_status

    found = read_status(current_session()[0].store)
    kinds = {
        "schedulers": found.schedulers,
        "triggerers": found.triggerers,
        "dag_processors": found.dag_processors,
    }
    document = {kind: [{"pid": each.pid, "node": each.node} for each in live] for kind, live in kinds.items()}
    rows = [
        {"service": each.kind, "pid": each.pid, "node": each.node[:16]}
        for live in kinds.values()
        for each in live
    ]
    show(output, rows, document | {"ready": not found.missing})
    if found.missing:
        print(
            f"not ready: no {', no '.join(found.missing)}; start them with: rayflow standalone",
            file=sys.stderr,
        )
        raise typer.Exit(1)


def moved() -> None:
    """One command runs all of rayflow's services."""
    print(
        "rayflow has no separate command for this service; "
        "use rayflow standalone on one machine, or rayflow start on a Ray cluster",
        file=sys.stderr,
    )
    raise typer.Exit(2)
