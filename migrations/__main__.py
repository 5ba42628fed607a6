"""`python -m survarena_migrations MESSAGE` drafts a migration from the models."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from alembic import command

from survarena_server.database import alembic_config
from survarena_server.installation import Installation
from survarena_server.settings import Settings

with (
    tempfile.TemporaryDirectory() as home,
    closing(Installation(Settings.embedded(Path(home)))) as installation,
):
    installation.database.migrate()
    number = len(list(Path(__file__).with_name("versions").glob("[0-9]*.py"))) + 1
    with installation.database.write() as session:
        config = alembic_config(session.connection())
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
