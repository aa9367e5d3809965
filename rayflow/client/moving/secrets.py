"""Airflow's Variables and Connections, decrypted."""

from collections.abc import Callable

from rayflow.client.moving.installation import Installation
from rayflow.client.moving.report import Report
from rayflow.model.errors import RayflowError
from rayflow.model.secrets import Secret
from rayflow.sdk.connections import FIELDS, Connection
from rayflow.store import Store
from rayflow.store.cipher import Cipher

_FIND_KEY = (
    "give --fernet-key or AIRFLOW__CORE__FERNET_KEY the output of: airflow config get-value core fernet_key"
)


def read_secrets(airflow: Installation) -> list[Secret]:
    """Refuses a key that does not open every one of them."""
    reveal = _revealer(airflow.fernet_key)
    found = [
        Secret(
            "variable", row.key, reveal("Variable", row.key, row.val, row.is_encrypted) or "", row.description
        )
        for row in airflow.inventory.variables()
    ]
    for row in airflow.inventory.connections():
        fields = {name: getattr(row, name) for name in FIELDS} | {
            "password": reveal("Connection", row.conn_id, row.password, row.is_encrypted),
            "extra": reveal("Connection", row.conn_id, row.extra, row.is_extra_encrypted),
        }
        text = Connection.from_fields(fields, row.conn_id).as_text()
        found.append(Secret("connection", row.conn_id, text, row.description))
    return found


def choose_secrets(theirs: list[Secret], store: Store, report: Report) -> tuple[list[Secret], list[Secret]]:
    """Those to store, and all that there will then be. One that was made or changed here stays."""
    ours = {
        (one.kind, one.key): one for one in (*store.secrets.all("variable"), *store.secrets.all("connection"))
    }
    new = []
    for secret in theirs:
        what, present = f"{secret.kind}s", ours.get((secret.kind, secret.key))
        if not (secret.key or "").strip():
            report.leave_out(what, "it has no name")
        elif present is None or (present.revision < 0 and present.text != secret.text):
            new.append(secret)
            ours[secret.kind, secret.key] = secret
            report.brought[what] += 1
        elif present.text != secret.text:
            why = "it was set otherwise here; to take Airflow's, delete it and import again"
            report.leave_out(what, why, secret.key)
    return new, list(ours.values())


def _revealer(key: str) -> Callable[[str, str, str | None, bool], str | None]:
    try:
        cipher = Cipher(key) if key else None
    except RayflowError:
        raise RayflowError(f"Airflow's Fernet key is not 32 bytes in URL-safe base64; {_FIND_KEY}") from None

    def reveal(kind: str, name: str, text: str | None, encrypted: bool) -> str | None:
        if not (text and encrypted):
            return text
        if cipher is None:
            raise RayflowError(f"Airflow's {kind} {name!r} is encrypted, and no key was found; {_FIND_KEY}")
        try:
            return cipher.decrypt(text.encode()).decode()
        except RayflowError:
            raise RayflowError(
                f"the Fernet key does not open Airflow's {kind} {name!r}; {_FIND_KEY}"
            ) from None

    return reveal
