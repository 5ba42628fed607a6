import gzip
import hashlib
import io
import json
import tarfile

import pytest
import zstandard

from survarena_sandbox import archives
from survarena_sandbox.archives import BadImage, read_archive
from survarena_sandbox.images import add_to, load_archive
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace
from tests.containers.test_sandbox import LIMITS


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            add_to(
                archive,
                name,
                content if isinstance(content, bytes) else json.dumps(content).encode(),
            )
    return buffer.getvalue()


LAYER = tar({"file": b"x" * 100_000})


def image(layer=LAYER, settings=None, images=1, **more):
    rootfs = {"diff_ids": [f"sha256:{hashlib.sha256(LAYER).hexdigest()}"]}
    config = {"config": {"Cmd": ["run"]} if settings is None else settings, "rootfs": rootfs}
    return tar(
        {
            "manifest.json": [{"Config": "c", "Layers": ["l"]}] * images,
            "c": config,
            "l": layer,
            **more,
        }
    )


def read(content, folder):
    return read_archive(io.BufferedReader(io.BytesIO(content)), folder, lambda: None)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress])
def test_an_archive_and_its_layers_may_be_compressed(pack, tmp_path):
    settings = {
        "Cmd": ["run"],
        "Env": ["A=1", "HOST_SECRET"],
        "Volumes": {"/v": {}},
        "User": "root",
    }
    found = read(pack(image(pack(LAYER), settings)), tmp_path)
    assert found.settings == {"WorkingDir": "/", "Entrypoint": [], "Cmd": ["run"], "Env": ["A=1"]}


def test_no_member_is_written_under_its_own_name(tmp_path):
    (tmp_path / "work").mkdir()
    read(image(**{"../escaped": b"x", str(tmp_path / "absolute"): b"x"}), tmp_path / "work")
    assert [path.name for path in tmp_path.iterdir()] == ["work"]


def huge_header():
    member = tarfile.TarInfo("header")
    member.type, member.size = tarfile.XHDTYPE, 2**32
    return member.tobuf(tarfile.USTAR_FORMAT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"id,binary\n" * 100), "not a whole `docker save` or OCI archive"),
        (gzip.compress(image())[:-30], "not a whole"),
        (LAYER, "it has no manifest"),
        (tar({"manifest.json": {"a": 1}}), "not a whole"),
        (image(images=2), "exactly one image"),
        (image(settings={}), "has no command"),
        (image(settings={"Cmd": "run"}), "not a list of strings"),
        (image(tar({"other": b""})), "do not match their checksums"),
        (huge_header(), "impossible size"),
    ],
    ids=range(9),
)
def test_a_bad_archive_is_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(BadImage, match=message):
        read(content, tmp_path)


@pytest.mark.parametrize("content", [image(), image(gzip.compress(LAYER))], ids=["outer", "layer"])
def test_expansion_is_limited(content, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 50_000)
    with pytest.raises(BadImage, match="unpacks to over"):
        read(gzip.compress(content), tmp_path)


def test_both_formats_run_and_an_archives_tag_replaces_nothing(engine, builder, busybox):
    victim, rival = (builder.script(busybox, f"echo {word}") for word in ("victim", "rival"))
    original = engine.call("image", "inspect", "--format", "{{.Id}}", victim)
    engine.call("tag", rival, victim)
    saved = [builder.save(victim)]
    if engine.is_podman:
        saved.append(builder.save(victim, "--format=oci-archive"))
    engine.call("tag", original, victim)
    for path in saved:
        with open_workspace(engine) as workspace, path.open("rb") as stream:
            assert (
                sandbox_in(workspace, LIMITS).run(load_archive(workspace, stream), []).log
                == "rival\n"
            )
            assert engine.call("image", "inspect", "--format", "{{.Id}}", victim) == original
