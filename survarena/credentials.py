"""The server and token that `survarena login` stored."""

import json
import os
from pathlib import Path

import platformdirs


def _file() -> Path:
    return platformdirs.user_config_path("survarena") / "login.json"


def store(url: str, token: str) -> Path:
    _file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _file().touch(mode=0o600)
    _file().write_text(json.dumps({"url": url, "token": token}))
    return _file()


def resolve(url: str | None, token: str | None) -> tuple[str | None, str | None]:
    """Arguments first, then the environment, then the stored login.

    A token found here is sent only to the server that it was given with.
    """
    stored = json.loads(_file().read_text()) if _file().is_file() else {}
    named = os.environ.get("SURVARENA_URL", "").rstrip("/")
    url = (url or named or stored.get("url") or "").rstrip("/")
    if token is None and named in ("", url):
        token = os.environ.get("SURVARENA_TOKEN") or None
    if token is None and stored.get("url") == url:
        token = stored.get("token")
    return url or None, token
