"""Loading images. The engine is given an archive of our own making, with no tag in it.

So no upload can rename or replace another image on the host, and each is run by its digest.
"""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from survarena_sandbox.archives import ARCHITECTURE, Image, read_archive
from survarena_sandbox.engine import EngineError
from survarena_sandbox.workspace import LABEL, Workspace


def add_to(archive: tarfile.TarFile, name: str, content: bytes | None, mode: int = 0o755) -> None:
    """A file, or for None a folder."""
    member = tarfile.TarInfo(name)
    member.mode, member.size = mode, len(content or b"")
    member.type = tarfile.DIRTYPE if content is None else tarfile.REGTYPE
    archive.addfile(member, io.BytesIO(content or b""))


def _topped(image: Image, folder: Path, files: dict[str, bytes]) -> Image:
    """With a last layer that makes the mount points empty folders, whatever the image had there."""
    layer = folder / "top"
    with tarfile.open(layer, "w") as archive:
        for name in ("input", "output", "tmp"):
            add_to(archive, name, None, 0o1777)
            add_to(archive, f"{name}/.wh..wh..opq", b"")
        for name, content in files.items():
            add_to(archive, name, content)
    diff_id = f"sha256:{hashlib.sha256(layer.read_bytes()).hexdigest()}"
    return replace(image, layers=[*image.layers, layer], diff_ids=[*image.diff_ids, diff_id])


def _write(image: Image, label: str, stream: IO[bytes] | None) -> None:
    config = {
        "architecture": image.architecture,
        "os": "linux",
        "config": image.settings | {"Labels": {LABEL: label}},
        "rootfs": {"type": "layers", "diff_ids": image.diff_ids},
    }
    names = {layer: f"{number}/layer.tar" for number, layer in enumerate(image.layers)}
    manifest = [{"Config": "config.json", "Layers": [names[layer] for layer in image.layers]}]
    with tarfile.open(mode="w|", fileobj=stream) as tar:
        tar.copybufsize = 2**20  # type: ignore[attr-defined]
        add_to(tar, "manifest.json", json.dumps(manifest).encode())
        add_to(tar, "config.json", json.dumps(config).encode())
        for layer, name in names.items():
            tar.add(layer, name)


def _unpack(workspace: Workspace, image: Image) -> str:
    """For Apptainer, an image is a folder, with its settings in a file beside it."""
    folder = Path(tempfile.mkdtemp(dir=workspace.folder))
    with (archive := folder / "image.tar").open("wb") as stream:
        _write(image, workspace.folder.name, stream)
    options = "--sandbox", "--fix-perms", "--disable-cache", f"--tmpdir={folder}"
    source = f"docker-archive:{archive}"
    workspace.engine.call("build", *options, str(folder / "root"), source, timeout=7200)
    archive.unlink()
    (folder / "settings.json").write_text(json.dumps(image.settings))
    return str(folder)


def _load(workspace: Workspace, image: Image) -> str:
    if workspace.engine.is_apptainer:
        return _unpack(workspace, image)
    with tempfile.TemporaryFile() as said:
        process = workspace.engine.start("load", stdin=subprocess.PIPE, stdout=said, stderr=said)
        with suppress(BrokenPipeError), process:
            _write(image, workspace.folder.name, process.stdin)
        said.seek(0)
        report = said.read().decode(errors="replace")
    loaded = re.search(r"^Loaded image.*: (sha256:[0-9a-f]{64})", report, re.MULTILINE)
    if process.wait() or not loaded:
        raise EngineError(f"{workspace.engine.program} load failed: {report[-1000:]}")
    return loaded[1]


def load_archive(
    workspace: Workspace, stream: "io.BufferedReader[Any]", check: Callable[[], None] = lambda: None
) -> str:
    """Return the image's id. Raises `BadImage` for the archive's faults."""
    with tempfile.TemporaryDirectory(dir=workspace.folder) as folder:
        return _load(
            workspace, _topped(read_archive(stream, Path(folder), check), Path(folder), {})
        )


def libraries_of(path: str) -> list[str]:
    """The shared libraries that a program of this machine needs."""
    listing = subprocess.run(["ldd", path], capture_output=True, text=True).stdout
    return re.findall(r"(/\S+) \(0x", listing)


def load_shell(workspace: Workspace) -> str:
    """An image with just `sh`, made from this machine's own, so that no registry is needed."""
    shell = shutil.which("sh")
    if sys.platform != "linux" or shell is None:
        with suppress(EngineError):
            return workspace.engine.call("image", "inspect", "--format", "{{.Id}}", "busybox")
        workspace.engine.call("pull", "busybox")
        return "busybox"
    libraries = {name[1:]: Path(name).read_bytes() for name in libraries_of(shell)}
    search = ":".join(sorted({f"/{Path(name).parent}" for name in libraries}))
    empty = Image([], [], ARCHITECTURE, {"Env": ["PATH=/bin", f"LD_LIBRARY_PATH={search}"]})
    with tempfile.TemporaryDirectory(dir=workspace.folder) as folder:
        files = libraries | {"bin/sh": Path(shell).read_bytes()}
        return _load(workspace, _topped(empty, Path(folder), files))
