"""From a `docker save` or OCI archive to checked layers and the few settings that a run needs."""

import hashlib
import json
import platform
import posixpath
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

from survarena_sandbox import tars

MAX_UNPACKED = 100 * 2**30
MAX_FILES = 2_000_000
MAX_MEMBERS = 2_000
MAX_LAYERS = 120
MAX_JSON = 4 * 2**20
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


class BadImage(ValueError):
    """The archive cannot be run, and the message tells its maker why."""


@dataclass(frozen=True)
class Image:
    layers: list[Path]
    diff_ids: list[str]
    architecture: str
    settings: dict[str, Any]


class _Budget:
    """Reads a stream, hashing it, and refuses to let an archive expand without end."""

    def __init__(self, check: Callable[[], None]) -> None:
        self.check, self.bytes, self.files = check, 0, 0

    def watch(self, stream: IO[bytes]) -> "_Budget":
        self.stream, self.hash = stream, hashlib.sha256()
        return self

    def read(self, size: int) -> bytes:
        self.check()
        chunk = self.stream.read(size)
        self.hash.update(chunk)
        self.bytes += len(chunk)
        self.allow()
        return chunk

    def allow(self, coming: int = 0) -> None:
        if self.bytes + coming > MAX_UNPACKED or self.files > MAX_FILES:
            limits = f"{MAX_UNPACKED // 2**30} GiB or {MAX_FILES:,} files"
            raise BadImage(f"the image unpacks to over {limits}, the limit")

    def finish(self) -> str:
        while self.read(tars.CHUNK):
            pass
        return f"sha256:{self.hash.hexdigest()}"


def _spread(stream: "BufferedReader[Any]", folder: Path, budget: _Budget) -> dict[str, Path]:
    """Write each member under a number of our own, and say which name has which."""
    files: dict[str, Path] = {}
    links: dict[str, str] = {}
    for number, (member, content) in enumerate(
        tars.members(budget.watch(tars.decompressed(stream)))
    ):
        if number >= MAX_MEMBERS:
            raise BadImage("it has too many members to be an image; use `save`, not `export`")
        name = posixpath.normpath(member.name)
        budget.allow(member.size)
        if content is not None:
            files[name] = folder / str(number)
            with files[name].open("wb") as file:
                shutil.copyfileobj(content, file, tars.CHUNK)
        elif member.issym() or member.islnk():  # `save` links a layer that it has twice
            start = posixpath.dirname(name) if member.issym() else ""
            links[name] = posixpath.normpath(posixpath.join(start, member.linkname))
    budget.finish()
    return files | {name: files[target] for name, target in links.items() if target in files}


def _json(path: Path) -> Any:
    if path.stat().st_size > MAX_JSON:
        raise BadImage("a manifest is too large")
    return json.loads(path.read_bytes())


def _from_oci(files: dict[str, Path]) -> tuple[Path, list[Path]]:
    def blob(descriptor: dict[str, Any]) -> Path:
        return files["blobs/" + descriptor["digest"].replace(":", "/")]

    manifest = _json(files["index.json"])
    for _ in range(3):  # an index may list an index of platforms
        if "manifests" in manifest:
            choices = {entry["digest"]: entry for entry in manifest["manifests"]}.values()
            real = [c for c in choices if c.get("platform", {}).get("os", "linux") == "linux"]
            ours = [c for c in real if c.get("platform", {}).get("architecture") == ARCHITECTURE]
            if len(ours or real) != 1:
                raise BadImage("the archive must hold exactly one image for this platform")
            manifest = _json(blob((ours or real)[0]))
    return blob(manifest["config"]), [blob(layer) for layer in manifest["layers"]]


def _from_docker(files: dict[str, Path]) -> tuple[Path, list[Path]]:
    manifests = _json(files["manifest.json"])
    if len(manifests) != 1:
        raise BadImage("the archive must hold exactly one image; save it by one name and tag")
    config, layers = manifests[0]["Config"], manifests[0]["Layers"]
    return files[posixpath.normpath(config)], [files[posixpath.normpath(n)] for n in layers]


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    """Not its volumes, which would be unlimited disk; nor its user, health check or labels."""
    settings: dict[str, Any] = {"WorkingDir": posixpath.join("/", config.get("WorkingDir") or "")}
    for key in ("Entrypoint", "Cmd", "Env"):
        words = settings[key] = config.get(key) or []
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise BadImage(f"its {key} is not a list of strings")
    # To an engine, a name with no value means "pass on the host's".
    settings["Env"] = [pair for pair in settings["Env"] if "=" in pair[1:]]
    if not settings["Entrypoint"] and not settings["Cmd"]:
        raise BadImage("the image has no command; give its Dockerfile a CMD or an ENTRYPOINT")
    return settings


def _diff_id(layer: Path, budget: _Budget) -> str:
    with layer.open("rb") as file:
        for member, _ in tars.members(budget.watch(tars.decompressed(file))):
            budget.files += 1
            budget.allow(member.size)
        return budget.finish()


def read_archive(stream: "BufferedReader[Any]", folder: Path, check: Callable[[], None]) -> Image:
    """`check` is called often, and may raise to give up."""
    try:
        files = _spread(stream, folder, _Budget(check))
        if "manifest.json" not in files and "index.json" not in files:
            raise BadImage("it has no manifest; make it with `docker save IMAGE | gzip`")
        config_file, layers = (_from_docker if "manifest.json" in files else _from_oci)(files)
        if len(layers) > MAX_LAYERS:
            raise BadImage(f"the image has over {MAX_LAYERS} layers, the limit")
        config, budget = _json(config_file), _Budget(check)
        if config.get("os", "linux") != "linux":
            raise BadImage("only Linux images can be run")
        # An engine reuses any layer that it has under a claimed id, even another team's.
        diff_ids = [_diff_id(layer, budget) for layer in layers]
        if diff_ids != config["rootfs"]["diff_ids"]:
            raise BadImage("its layers do not match their checksums; save it again")
        architecture = str(config.get("architecture", ARCHITECTURE))
        return Image(layers, diff_ids, architecture, _settings(config.get("config") or {}))
    except BadImage:
        raise
    except (*tars.DAMAGE, ValueError, LookupError, TypeError, AttributeError) as error:
        problem = f"{type(error).__name__}: {str(error)[:200]!a}"
        raise BadImage(f"it is not a whole `docker save` or OCI archive ({problem})") from None
