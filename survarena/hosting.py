"""Running the server and its workers."""

import secrets
import signal
import socket
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing

import uvicorn
from filelock import FileLock, Timeout

from survarena_server.app import create_app
from survarena_server.errors import Conflict
from survarena_server.installation import Installation
from survarena_server.jobs.models import Queue
from survarena_server.operations.logs import configure_logs
from survarena_server.settings import Settings
from survarena_server.storage import digest_of
from survarena_worker.gpus import find_gpus
from survarena_worker.supervisor import running_workers


def _stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Conflict(f"cannot listen on {host}:{port} ({error.strerror}); try --port") from None
    # asyncio sets this only on sockets that it makes, and without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    settings: Settings,
    host: str,
    port: int,
    workers: bool,
    on_ready: Callable[[Installation, str], None],
) -> None:
    """Until interrupted. `on_ready` is given the URL once the server answers."""
    configure_logs(settings)
    with ExitStack() as stack:
        installation = stack.enter_context(closing(Installation(settings)))
        if workers or settings.database_url is None:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(settings.home / "serve.lock", timeout=0))
            except Timeout:
                raise Conflict(f"a server is already running in {settings.home}") from None
        listener = stack.enter_context(_listen(host, port))
        installation.database.migrate()
        installation.broker.prepare()
        stop = _stop_signal()
        if workers:
            # The same name at each start, so that a restart frees at once what a crash left leased.
            name = f"{socket.gethostname()}-{digest_of(bytes(settings.home))[:6]}"
            queues = [Queue.SCORING, Queue.MODELS] + [Queue.GPU] * bool(find_gpus())
            stack.enter_context(running_workers(installation, queues, name))
        app = create_app(installation)
        options = {"log_config": None, "access_log": False, "timeout_graceful_shutdown": 10}
        server = uvicorn.Server(uvicorn.Config(app, **options))  # type: ignore[arg-type]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        while thread.is_alive() and not server.started:
            stop.wait(0.01)
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        on_ready(installation, f"http://{shown}:{listener.getsockname()[1]}")
        sys.stdout.flush()
        while thread.is_alive() and not stop.wait(0.5):
            pass


def work(settings: Settings, queues: Collection[str]) -> None:
    """Until interrupted. The server migrates the database; workers wait for it."""
    configure_logs(settings)
    name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
    stop = _stop_signal()
    with (
        closing(Installation(settings)) as installation,
        running_workers(installation, queues, name),
    ):
        stop.wait()
