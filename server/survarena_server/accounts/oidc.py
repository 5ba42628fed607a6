"""Signing in through the institution's OpenID Connect provider."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_server.accounts import service
from survarena_server.accounts.models import User
from survarena_server.errors import Forbidden
from survarena_server.settings import Settings


def provider(settings: Settings) -> Any:
    """Authlib checks the state, the nonce and the ID token's signature, issuer and audience."""
    from authlib.integrations.starlette_client import OAuth

    issuer = (settings.oidc_issuer or "").rstrip("/")
    return OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email", "code_challenge_method": "S256"},
    )


async def claims_of(provider: Any, grant: dict[str, Any]) -> dict[str, Any]:
    claims = dict(grant["userinfo"])
    if "email" in claims:  # which the standard lets a provider leave out of the ID token
        return claims
    told = await provider.userinfo(token=grant)
    if told.get("sub") != claims["sub"]:  # OpenID Connect Core 5.3.2, which Authlib leaves to us
        raise ValueError("the UserInfo answer is about another subject")
    return claims | {key: told.get(key) for key in ("email", "email_verified")}


def user_for(session: Session, claims: dict[str, Any]) -> User:
    """The subject names a person for good. An address counts if the provider vouches for it."""
    identity = f"{claims['iss']} {claims['sub']}"
    if user := session.scalar(select(User).filter_by(identity=identity)):
        return user
    if not isinstance(email := claims.get("email"), str):
        raise Forbidden("the provider gave no e-mail address; it must grant the `email` scope")
    vouched = claims.get("email_verified") in (True, "true")
    if user := service.user_at(session, email):
        if not vouched or (user.identity and user.verified):
            raise Forbidden(f"{email} belongs to another account here; sign in with its password")
        service.confirm_owner(session, user)
    user = user or service.add_user(session, email, verified=vouched)
    user.identity = identity
    return user
