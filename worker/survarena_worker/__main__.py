"""How `supervisor` starts a worker process."""

import importlib
import sys

from survarena_worker.garbage import collect_seldom

collect_seldom()
importlib.import_module("survarena_worker.process").main(*sys.argv[1:])
