"""Requests to a survarena server, and its refusals as exceptions."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx

from survarena import credentials
from survarena_cohort.faults import Fault, InputError

Json = dict[str, Any]
Result = TypeVar("Result")
AWAY = (None, 429, 502, 503, 504)
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class ServerError(RuntimeError):
    """The server refused, or could not be reached, in which case `status` is None."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def pauses(timeout: float | None, what: str) -> Callable[[], None]:
    """A sleep that lengthens as the wait does, and raises `TimeoutError` in the end."""
    start = time.monotonic()

    def pause() -> None:
        waited = time.monotonic() - start
        if timeout is not None and waited > timeout:
            raise TimeoutError(f"gave up waiting for {what} after {timeout:g} s")
        time.sleep(min(max(0.02, waited / 10), 2))

    return pause


class Connection:
    def __init__(
        self, url: str | None = None, token: str | None = None, patience: float = 60
    ) -> None:
        url, token = credentials.resolve(url, token)
        if url is None:
            raise ServerError("no server is named: set SURVARENA_URL, or run `survarena login`")
        if not url.startswith(("http://", "https://")):
            raise ServerError(f"the address {url} must start with https:// or http://")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ServerError("the token holds characters that no token has; copy it again")
        self.url, self.patience = url, patience
        try:
            self._http = httpx.Client(
                base_url=f"{url}/api/v1",
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout=httpx.Timeout(600, connect=10),
                verify=httpx.create_ssl_context(),  # which honours SSL_CERT_FILE for any host
                # A proxy named in the environment cannot reach this machine's own server.
                trust_env=httpx.URL(url).host not in LOOPBACK,
            )
        except httpx.InvalidURL as error:
            raise ServerError(f"the address {url} is not valid: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _answer(self, method: str, *path: str, **options: Any) -> Iterator[httpx.Response]:
        """A successful answer, whose body is yet to be read."""
        route = "/".join(quote(part, safe="") for part in path)
        try:
            with self._http.stream(method, route, **options) as response:
                if not response.is_success:
                    response.read()
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            raise ServerError(f"cannot reach {self.url}: {error}") from None

    def _refusal(self, response: httpx.Response) -> Exception:
        try:
            body = dict(response.json())
        except (ValueError, TypeError):
            body = {}
        if body.get("faults"):
            return InputError(*(Fault(**fault) for fault in body["faults"]))
        fallback = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        return ServerError(str(body.get("detail", fallback)), response.status_code)

    def send(self, method: str, *path: str, **options: Any) -> httpx.Response:
        with self._answer(method, *path, **options) as response:
            response.read()
            return response

    def ask(self, method: str, *path: str, **options: Any) -> Json:
        response = self.send(method, *path, **options)
        try:
            return dict(response.json()) if response.content else {}
        except (ValueError, TypeError):
            raise ServerError(
                f"{self.url} is not a survarena server", response.status_code
            ) from None

    def _patiently(self, attempt: Callable[[], Result]) -> Result:
        deadline, pause = time.monotonic() + self.patience, pauses(None, "")
        while True:
            try:
                return attempt()
            except ServerError as error:
                if error.status not in AWAY or time.monotonic() > deadline:
                    raise
            pause()

    def insist(self, method: str, *path: str, **options: Any) -> Json:
        """For requests that are harmless to repeat, once the server is known to exist."""
        return self._patiently(lambda: self.ask(method, *path, **options))

    def settled(self, *path: str, timeout: float = 30, **options: Any) -> Json:
        """Ask again for up to `timeout` seconds while the answer is `updating`."""
        deadline, pause = time.monotonic() + timeout, pauses(None, "")
        while (answer := self.ask("GET", *path, **options))["updating"]:
            if time.monotonic() > deadline:
                break
            pause()
        return answer

    def fetch(self, target: Path, sha256: str | None, *path: str) -> Path:
        """Stream a file to `target`, unless it is there already. It appears only when whole."""
        if sha256 and target.is_file() and checksum(target) == sha256:
            return target
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.part")

        def attempt() -> bool:
            with self._answer("GET", *path) as response, draft.open("wb") as file:
                file.writelines(response.iter_bytes())
            return response.status_code != 202  # which says that a worker is making it

        try:
            pause = pauses(600, f"a worker to make {target.name}")
            while not self._patiently(attempt):
                pause()
            if sha256 and checksum(draft) != sha256:
                raise ServerError(f"{target.name} changed on the way; try again", 200)
            return draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
