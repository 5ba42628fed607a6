"""Runs inside the transaction that `Database.migrate` opened."""

from typing import Any, Literal

from alembic import context

from survarena_server.columns import Moment
from survarena_server.models import Base


def _render(kind: str, item: Any, autogen_context: Any) -> str | Literal[False]:
    """Keep our own column types out of the migrations, which must outlive them."""
    return "sa.DateTime()" if isinstance(item, Moment) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
    render_item=_render,
)
context.run_migrations()
