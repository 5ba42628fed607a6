"""Settings, from `SURVARENA_*` environment variables. The defaults are the embedded deployment."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator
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
    # Where people reach the server. Links in e-mails are never made from a request's Host.
    public_url: str | None = Field(None, pattern=r"^https?://[^/\s]+/?$")
    sign_up: bool = True
    smtp_url: str | None = Field(None, pattern=r"^smtps?://", repr=False)
    mail_from: str | None = None
    oidc_issuer: str | None = Field(None, pattern=r"^(https://|http://(localhost|127\.0\.0\.1):)")
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(None, repr=False)
    oidc_name: str = "your institution"
    requests_per_minute: int = Field(12_000, ge=1)
    uploads_per_minute: int = Field(120, ge=1)
    log_level: Literal["debug", "info", "warning"] = "info"
    log_format: Literal["text", "json"] = "text"

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needs = {
            "smtp_url": ("public_url", "mail_from"),
            "oidc_issuer": ("public_url", "oidc_client_id", "oidc_client_secret"),
        }
        for name, others in needs.items():
            if getattr(self, name) and (unset := [o for o in others if not getattr(self, o)]):
                raise ValueError(f"SURVARENA_{name.upper()} needs SURVARENA_{unset[0].upper()}")
        return self

    def link(self, path: str) -> str:
        """Just the path, where the server's address is not known."""
        return (self.public_url or "").rstrip("/") + path

    @classmethod
    def at(cls, home: Path | None) -> "Settings":
        return cls() if home is None else cls(home=home)

    @classmethod
    def embedded(cls, home: Path) -> "Settings":
        """Everything inside `home`, whatever the environment says."""
        return cls(home=home, database_url=None, broker_url=None, storage_url=None)

    def environment(self) -> dict[str, str]:
        """These settings, for a child process."""
        return {f"SURVARENA_{k.upper()}": "" if value is None else str(value) for k, value in self}
