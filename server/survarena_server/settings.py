"""Settings, from `SURVARENA_*` environment variables. The defaults are the embedded deployment."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

DATABASE_FILE = "survarena.db"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SURVARENA_", env_ignore_empty=True)

    home: Path = Field(Path("survarena-home"), validate_default=True)
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    storage_url: str | None = None
    engine: Literal["auto", "docker", "podman", "none"] = "auto"
    lease_seconds: float = Field(30, ge=1)
    retry_seconds: float = Field(5, gt=0)
    metrics_token: str | None = Field(None, repr=False)
    log_level: Literal["debug", "info", "warning"] = "info"
    log_format: Literal["text", "json"] = "text"

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @classmethod
    def at(cls, home: Path | None) -> "Settings":
        return cls() if home is None else cls(home=home)

    @classmethod
    def embedded(cls, home: Path) -> "Settings":
        """Everything inside `home`, whatever the environment says."""
        return cls(home=home, database_url=None, broker_url=None, storage_url=None)

    def environment(self) -> dict[str, str]:
        """These settings, for a child process."""
        return {f"SURVARENA_{name.upper()}": str(value or "") for name, value in self}
