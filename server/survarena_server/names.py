"""The names that people give to teams and entries."""

import unicodedata

from survarena_server.errors import Refusal

LONGEST = 80


def checked_name(name: str, what: str) -> str:
    """A slash is kept for telling two teams' entries apart, as in `team/entry`."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not (0 < len(name) <= LONGEST and name.isprintable()) or "/" in name or not name.strip("."):
        raise Refusal(f"{what} name needs 1 to {LONGEST} printable characters, and no /")
    return name


def key_of(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
