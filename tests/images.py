"""Real images, built with no registry from programs on this machine."""

import gzip
import os
import secrets
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from survarena_sandbox.engine import Engine, EngineError
from survarena_sandbox.images import libraries_of
from survarena_sandbox.probe import failed_limits
from survarena_sandbox.workspace import LABEL

# Gives each patient of the simulated cohort a score that rises with age.
PREDICT = """awk -F, 'NR == 1 {print "id,binary"; next} {print $1 "," $2 / 200}' \
/input/features.csv > /output/predictions.csv"""
# True on hidden patients, of whom there are more than in a trial.
HIDDEN = "[ $(wc -l < /input/features.csv) -gt 60 ]"


def working_engine():
    """An engine under which the limits hold, or None. May set CONTAINERS_CONF."""
    for conf in (os.environ.get("CONTAINERS_CONF"), Path(__file__).with_name("containers.conf")):
        if conf:
            os.environ["CONTAINERS_CONF"] = str(conf)
        with suppress(EngineError):
            if not failed_limits(engine := Engine.find()):
                return engine
    return None


class Builder:
    def __init__(self, engine, folder):
        self.engine, self.folder, self.tags = engine, folder, []

    def from_files(self, files, *instructions):
        """Return the tag of an image that holds these files and folders of this machine."""
        context = self.folder / secrets.token_hex(4)
        for inside, source in files.items():
            (target := context / "root" / inside.lstrip("/")).parent.mkdir(
                parents=True, exist_ok=True
            )
            if Path(source).is_dir():
                skipped = shutil.ignore_patterns("site-packages", "test", "__pycache__", "config-*")
                shutil.copytree(
                    source,
                    target,
                    ignore=skipped,
                    ignore_dangling_symlinks=True,
                    dirs_exist_ok=True,
                )
            else:
                shutil.copy(source, target)
        return self._build(context, "FROM scratch", "COPY root /", *instructions)

    def _build(self, context, *lines):
        context.mkdir(exist_ok=True)
        (context / "Dockerfile").write_text("\n".join(lines))
        self.tags.append(tag := f"localhost/survarena-test-{context.name}")
        self.engine.call("build", "--network=none", "--tag", tag, str(context))
        return tag

    def busybox(self):
        install = 'RUN ["/bin/busybox", "--install", "-s", "/bin"]'
        return self.from_files(
            with_libraries(busybox := shutil.which("busybox")) | {"/bin/busybox": busybox}, install
        )

    def script(self, base, script, *instructions):
        (context := self.folder / secrets.token_hex(4)).mkdir()
        (context / "run.sh").write_text(script)
        return self._build(
            context, f"FROM {base}", "COPY run.sh /", *instructions, 'CMD ["sh", "/run.sh"]'
        )

    def save(self, tag, *options):
        archive = subprocess.check_output(
            [self.engine.program, "save", *options, tag], stderr=subprocess.DEVNULL
        )
        (path := self.folder / f"{secrets.token_hex(4)}.tar.gz").write_bytes(
            gzip.compress(archive, 1)
        )
        return path

    def remove_all(self):
        for tag in reversed(self.tags):
            self.engine.call("rmi", "--force", tag)


def with_libraries(*programs):
    return {name: name for program in programs for name in libraries_of(str(program))}


def left_behind(engine):
    listings = (["ps", "--all"], ["images", "--all"], ["volume", "ls"])
    found = [engine.call(*listing, "--quiet", "--filter", f"label={LABEL}") for listing in listings]
    runs = Path(os.environ["XDG_CACHE_HOME"], "survarena", "runs", engine.program)
    return [*filter(None, found), *runs.glob("*")]
