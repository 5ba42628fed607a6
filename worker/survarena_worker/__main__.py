"""How `supervisor` starts a worker process."""

import sys

from survarena_worker.process import main

main(*sys.argv[1:])
