"""One log format for the server and the workers, on standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter

from survarena_server.settings import Settings


def configure_logs(settings: Settings) -> None:
    handler = logging.StreamHandler()
    fields = "%(asctime)s %(levelname)s %(name)s %(message)s"
    as_json = settings.log_format == "json"
    handler.setFormatter(JsonFormatter(fields) if as_json else logging.Formatter(fields))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("survarena_server", "survarena_worker", "survarena_sandbox"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
