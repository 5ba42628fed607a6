"""Alembic migrations. `survarena serve` applies them; CONTRIBUTING.md says how to add one."""
