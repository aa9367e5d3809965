"""A session that works through a web server."""

import msgspec
import requests

import rayflow
from rayflow.client.proxy import ProxySession
from rayflow.client.session import Receipt
from rayflow.model.commands import Command
from rayflow.model.errors import ConflictError, NotFoundError, RayflowError

PATH = "/api/cli"
VERSION_HEADER = "Rayflow-Version"
_TIMEOUTS = (10, 300)


class RemoteSession(ProxySession):
    def __init__(self, url: str, token: str | None) -> None:
        if not (token and token.isascii() and token.strip().isprintable()):
            raise RayflowError(
                "RAYFLOW_API_URL needs RAYFLOW_API_TOKEN; make one with: rayflow users create-token"
            )
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token.strip()}", VERSION_HEADER: rayflow.__version__}
        self._http = requests.Session()
        # Without one, requests would put a login from .netrc in the token's place.
        self._http.auth = lambda request: request
        super().__init__()

    def post(self, command: Command) -> Receipt:
        return msgspec.json.decode(self._send("commands", command), type=Receipt)

    def close(self) -> None:
        self._http.close()

    def _call(self, name: str, arguments: tuple[object, ...]) -> bytes:
        return self._send(f"store/{name}", arguments)

    def _send(self, path: str, body: object) -> bytes:
        data = msgspec.json.encode(body, enc_hook=list)
        try:
            answer = self._http.post(
                f"{self._url}{PATH}/{path}",
                data,
                headers=self._headers,
                timeout=_TIMEOUTS,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise RayflowError(f"{self._url} does not answer: {error}; check RAYFLOW_API_URL") from None
        if answer.status_code == 200:
            return answer.content
        if answer.status_code == 401:
            raise RayflowError(
                f"{self._url} does not take RAYFLOW_API_TOKEN; it may have expired or been revoked"
            )
        try:
            detail = str(answer.json()["detail"])
        except (ValueError, LookupError, TypeError):
            detail = f"{self._url} answers {answer.status_code} {answer.reason}; check RAYFLOW_API_URL"
        raise {404: NotFoundError, 409: ConflictError}.get(answer.status_code, RayflowError)(detail)
