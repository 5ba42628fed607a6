"""Real containers that misbehave, in the real sandbox."""

import socket
import sys
from dataclasses import replace

import pytest

from survarena_sandbox import docker, runner
from survarena_sandbox.confinement import Limits, flags
from survarena_sandbox.engine import Engine
from survarena_sandbox.images import load_archive
from survarena_sandbox.probe import failed_limits
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace, sweep
from tests.images import left_behind
from tests.processes import Daemon, wait_until

LIMITS = Limits(minutes=1, memory_gb=0.06, cpus=0.5, processes=20, output_mb=1, log_mb=0.5)
OUT = "/output/predictions.csv"


@pytest.fixture(scope="module")
def archive(builder, busybox):
    """An image that asks for all that it should not get."""
    demands = ["USER root", "VOLUME /data", "ENV NVIDIA_VISIBLE_DEVICES=all"]
    planted = f"RUN mkdir -m 777 /data /output && echo planted > {OUT} && mkdir -m 700 -p /tmp"
    return builder.save(builder.script(busybox, "true", planted, *demands))


@pytest.fixture
def run(engine, archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(script, **limits):
        sandbox = sandbox_in(workspace, replace(LIMITS, **limits))
        return sandbox.run(image, [("features.csv", b"id\na\n")], command=["sh", "-ec", script])

    with open_workspace(engine) as workspace, archive.open("rb") as stream:
        image = load_archive(workspace, stream)
        yield run
    assert [*left_behind(engine), *tmp_path.iterdir()] == []


def test_a_good_run_reads_input_uses_tmp_and_writes_output(run, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://user:password@proxy.invalid")
    done = run(
        f"cp /input/features.csv /tmp/a; cp /tmp/a /output/b; mv /output/b {OUT}; id -u; env"
    )
    assert (done.cause, done.output, done.log.split()[0]) == (None, b"id\na\n", "65534")
    assert "password" not in done.log and "NVIDIA_VISIBLE_DEVICES=void" in done.log


def test_the_network_is_out_of_reach(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        done = run(
            f"ls /sys/class/net; nc 127.0.0.1 {listener.getsockname()[1]} < /input/features.csv"
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert done.cause == "crash" and "there is no network" in done.message
    assert "eth0" not in done.log


@pytest.mark.parametrize(
    ("script", "cause", "message"),
    [
        ("echo x > /escaped", "crash", "only /output and /tmp can be written"),
        ("echo x > /data/volume", "crash", "only /output and /tmp can be written"),
        ("echo x >> /input/features.csv", "crash", "only /output and /tmp can be written"),
        ("x=x; for i in $(seq 28); do x=$x$x; done", "memory", "memory limit of 0.06 GB"),
        ("for i in $(seq 40); do sleep 5 & done", "crash", "limit of 20 processes"),
        (f"head -c 3000000 /dev/zero > {OUT}", "invalid output", "over 1 MB, the limit"),
        (f"truncate -s 900G {OUT}", "invalid output", "over 1 MB, the limit"),
        ("yes", "crash", "printing over 0.5 MB of log"),
        (f"ln -s /etc/passwd {OUT}", "invalid output", "must be a plain file, not a link"),
        (f"mkfifo {OUT}", "invalid output", "must be a plain file"),
        (f"mkdir {OUT}", "invalid output", "must be a plain file"),
        (f"mknod {OUT} c 1 5", "crash", "exited with code 1"),
        ("true", "invalid output", f"it wrote no {OUT}"),
        ("exit 125", "crash", "exited with code 125"),
    ],
)
def test_each_misdeed_is_stopped_with_its_message(run, script, cause, message):
    done = run(script)
    assert (done.cause, done.output) == (cause, b"")
    assert message in done.message
    assert len(done.log) <= runner.KEPT_LOG


def test_the_time_limit_holds_against_a_container_that_ignores_signals_and_closes_its_log(run):
    done = run("trap '' TERM INT; exec >&- 2>&-; sleep 100", minutes=0.02)
    assert (done.cause, done.message) == (
        "time",
        "it was stopped at the time limit of 0.02 minutes",
    )


def test_the_cpu_limit_throttles(run):
    done = run(
        "timeout 1 sh -c 'while :; do :; done' || cd /sys/fs/cgroup; cat */cpu.stat cpu.stat"
    )
    assert int(done.log.split("nr_throttled ")[1].split()[0]) > 0


def test_terminal_codes_are_stripped_from_the_log(run):
    assert run(r"printf '\033[2Jred\r\n'").log == "[2Jred\n"


@pytest.mark.parametrize(
    ("ignored", "found"),
    [
        (("--memory",), ["memory"]),
        (("--pids-limit", "--cpus"), ["cpu", "processes"]),
        (("--user", "--read-only"), ["user", "root"]),
        (("--cap-drop", "--security-opt"), ["capabilities", "privileges"]),
    ],
)
def test_the_probe_finds_a_flag_that_the_engine_ignores(engine, monkeypatch, ignored, found):
    monkeypatch.setattr(
        docker, "flags", lambda *a: [f for f in flags(*a) if not f.startswith(ignored)]
    )
    assert failed_limits(engine) == found


@pytest.mark.parametrize(
    ("engine_kind", "flag"),
    [
        (Engine("docker"), "--gpus=device=GPU-a"),
        (Engine("podman", True), "--device=nvidia.com/gpu=GPU-a"),
    ],
)
def test_a_container_is_given_its_own_gpu_alone(engine_kind, flag):
    assert {flag, "--env=NVIDIA_VISIBLE_DEVICES=GPU-a"} <= set(flags(engine_kind, LIMITS, "GPU-a"))


OWNER = f"""
from survarena_sandbox.probe import *
with open_workspace(Engine.find()) as workspace:
    sandbox = sandbox_in(workspace, {LIMITS!r})
    sandbox.run(sandbox.shell, [("features.csv", b"x")], command=["sh", "-c", "while :;do :;done"])
"""


@pytest.mark.parametrize("janitor_dies_too", [False, True])
def test_nothing_is_left_behind_after_a_crash(engine, tmp_path, janitor_dies_too):
    with Daemon([sys.executable, "-c", OWNER], tmp_path / "log") as owner:
        owner.wait_for(
            lambda: (
                len(engine.call("ps", "--quiet", "--filter", "label=survarena.workspace").split())
                == 2
            )
        )
        sweep(engine)
        assert len(left_behind(engine)) == 5, "a live workspace was swept"
        owner.kill(descendants=janitor_dies_too)

    def clean():
        if janitor_dies_too:
            sweep(engine)
        return not left_behind(engine)

    wait_until(clean, 30)
