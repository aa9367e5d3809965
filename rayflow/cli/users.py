"""`rayflow users ...`"""

import secrets
import sys
from datetime import timedelta
from typing import Annotated

import typer

from rayflow.cli.options import audit, session
from rayflow.cli.output import Format, Output, show
from rayflow.client import accounts
from rayflow.model.errors import RayflowError

app = typer.Typer()

Username = Annotated[str, typer.Option("--username", "-u")]
Role = Annotated[
    str, typer.Option("--role", "-r", help="Viewer, User, Op, Admin, or one from a DAG's access_control.")
]
Password = Annotated[str | None, typer.Option("--password", "-p", help="Asked for if it is not given.")]
RandomPassword = Annotated[bool, typer.Option("--use-random-password", help="Make one up, and print it.")]


@app.command()
def create(
    username: Username,
    role: Role,
    firstname: Annotated[str, typer.Option("--firstname", "-f")] = "",
    lastname: Annotated[str, typer.Option("--lastname", "-l")] = "",
    email: Annotated[str, typer.Option("--email", "-e")] = "",
    password: Password = None,
    use_random_password: RandomPassword = False,
) -> None:
    """Add a user."""
    chosen = _choose_password(password, use_random_password)
    details = {"first_name": firstname, "last_name": lastname, "email": email}
    user = accounts.create_user(session(), username, roles=[role], password=chosen, **details)
    audit("create_user", user=username, roles=user.roles)
    print(
        f'The user "{username}" has the role {user.roles[0]}'
        + (f" and the password {chosen}" * use_random_password)
    )


@app.command("list")
def list_users(output: Output = Format.TABLE) -> None:
    """List the users."""
    fields = ("username", "email", "first_name", "last_name")
    users = accounts.list_users(session())
    show(
        output,
        [{name: getattr(user, name) for name in fields} | {"roles": list(user.roles)} for user in users],
    )


@app.command()
def delete(username: Username) -> None:
    """Remove a user, with their sessions and tokens."""
    accounts.delete_user(session(), username)
    audit("delete_user", user=username)
    print(f'The user "{username}" is removed')


@app.command("add-role")
def add_role(username: Username, role: Role) -> None:
    """Give a user a role."""
    accounts.set_roles(session(), username, [*accounts.get_user(session(), username).roles, role])
    audit("add_role", user=username, role=role)
    print(f'The user "{username}" has the role {role}')


@app.command("remove-role")
def remove_role(username: Username, role: Role) -> None:
    """Take a role from a user."""
    kept = [each for each in accounts.get_user(session(), username).roles if each.lower() != role.lower()]
    accounts.set_roles(session(), username, kept)
    audit("remove_role", user=username, role=role)
    print(f'The user "{username}" does not have the role {role}')


@app.command("reset-password")
def reset_password(
    username: Username, password: Password = None, use_random_password: RandomPassword = False
) -> None:
    """Set a user's password, and end their sessions and tokens."""
    chosen = _choose_password(password, use_random_password)
    accounts.set_password(session(), username, chosen)
    audit("reset_password", user=username)
    print(f'The password of "{username}" is ' + (chosen if use_random_password else "changed"))


@app.command("create-token")
def create_token(
    username: Username,
    label: Annotated[str, typer.Option(help="What it is for.")] = "",
    days: Annotated[int, typer.Option(min=1, max=3650)] = 90,
) -> None:
    """Print a new API token, which has the user's roles."""
    print(accounts.issue_token(session(), username, "api", timedelta(days=days), label))
    audit("create_token", user=username, label=label)


@app.command("list-tokens")
def list_tokens(username: Username, output: Output = Format.TABLE) -> None:
    """List a user's sessions and API tokens."""
    fields = ("token_id", "kind", "label", "created_at", "expires_at")
    tokens = accounts.list_tokens(session(), username)
    show(output, [{name: getattr(token, name) for name in fields} for token in tokens])


@app.command("revoke-tokens")
def revoke_tokens(
    username: Username, token_id: Annotated[str | None, typer.Option(help="All by default.")] = None
) -> None:
    """End a user's sessions and API tokens."""
    print(f"{accounts.revoke_tokens(session(), username, token_id)} revoked")
    audit("revoke_tokens", user=username, token_id=token_id)


def _choose_password(given: str | None, random: bool) -> str:
    if random:
        return secrets.token_urlsafe(12)
    if not (given or sys.stdin.isatty()):
        raise RayflowError(
            "there is no terminal to ask for the password; give --password or --use-random-password"
        )
    return given or str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
