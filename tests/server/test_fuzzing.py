"""Schemathesis sends each route what its OpenAPI schema allows, and what it forbids."""

import os
import sys
from pathlib import Path

import pytest

from tests.arena import Arena
from tests.processes import run
from tests.sites.hospital import asked, closed

# Raise it for a longer search.
EXAMPLES = os.environ.get("FUZZING_EXAMPLES", "8")


@pytest.mark.parametrize(
    ("backend", "role"), [("cluster", "organizer"), ("embedded", "alpha")], indirect=["backend"]
)
def test_no_request_gets_a_500(tmp_path, backend, role):
    """Mostly on things that exist, so that requests get past the 404."""
    with Arena(tmp_path, backend, requests_per_minute=10**6, uploads_per_minute=10**6) as arena:
        if role == "organizer":
            asked(closed(arena), "alpha site").validate()
            arena.organizer.register_site("trial", "alpha")
        else:
            arena.open(
                agreement="x",
                phases=[
                    {"name": "final", "split": "test", "accepts": ["predictions", "container"]}
                ],
            )
            arena.alpha.accept_agreement("trial", 1)
            arena.alpha.submit("trial", arena.predictions(), "file")
        id = arena.alpha.submissions("trial")[0]["id"]
        known = {"slug": "trial", "phase": "final", "name": "alpha", "id": id}
        settings = [f'dictionaries.{key}.values = ["{value}"]' for key, value in known.items()]
        settings += ["[parameters]"]
        settings += [f'"path.{key}" = {{dictionary = "{key}", probability = 0.8}}' for key in known]
        (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
        run(
            *("run", f"{arena.url}/api/v1/openapi.json", "--checks", "not_a_server_error"),
            *("--header", f"Authorization: Bearer {arena.tokens[role]}", "--phases", "fuzzing"),
            *("--max-examples", EXAMPLES, "--seed", 1, "--suppress-health-check", "all"),
            *("--exclude-path-regex", "/me/tokens/"),  # which would revoke the fuzzer's own
            command=[Path(sys.executable).with_name("schemathesis")],
            cwd=tmp_path,
        )
