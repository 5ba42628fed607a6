"""Signing up, in and out, and one's own account."""

import logging
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy import delete
from starlette.concurrency import run_in_threadpool

from survarena_server.access import COOKIE, Access, Caller
from survarena_server.accounts import oidc, passwords, service, tickets
from survarena_server.accounts import routes as api
from survarena_server.accounts.models import Token, User
from survarena_server.errors import Forbidden, NotFound, NotSignedIn
from survarena_server.fields import Password, Short
from survarena_server.pages.answers import go_to, local, page

router = APIRouter()
log = logging.getLogger(__name__)

Field = Annotated[Short, Form()]
Secret = Annotated[Password, Form()]
_MAILED = "If that address can have an account here, a link is on its way to it."


def _with_cookie(request: Request, access: Access, token: str, response: Response) -> Response:
    secure = request.url.scheme == "https" or access.installation.settings.link("").startswith(
        "https"
    )
    lasts = int(service.SIGN_IN_LASTS.total_seconds())
    response.set_cookie(COOKIE, token, lasts, httponly=True, samesite="lax", secure=secure)
    return response


def _enter(request: Request, access: Access, user: User, path: str) -> Response:
    with access.installation.write() as session:
        token = service.new_sign_in(session, user)
    return _with_cookie(request, access, token, go_to(path))


@router.get("/sign-in")
def sign_in_page(request: Request, access: Caller, next: str = "/") -> Response:
    return page(request, "accounts/sign_in.html", problems=[], next=local(next))


@router.post("/sign-in")
def sign_in(
    request: Request,
    access: Caller,
    email: Field = "",
    password: Secret = "",
    token: Field = "",
    next: Field = "/",
) -> Response:
    if token:
        access.rates.count("attempts from your network", access.network)
        with access.installation.read() as session:
            user = service.user_with(session, token)
    else:
        user = passwords.checked(access, email, password)
    return _enter(request, access, user, next)


@router.post("/sign-out")
def sign_out(request: Request, access: Caller) -> Response:
    with access.installation.write() as session:
        own = delete(Token).filter_by(digest=service.hash_of(request.cookies.get(COOKIE, "")))
        session.execute(own.where(Token.expires_at.is_not(None)))
    response = go_to("/", "You are signed out.")
    response.delete_cookie(COOKIE)
    return response


@router.get("/sign-up")
def sign_up_page(request: Request, access: Caller, next: str = "/") -> Response:
    return page(request, "accounts/sign_up.html", next=local(next))


@router.post("/sign-up")
def sign_up(
    request: Request, access: Caller, email: Field, password: Secret = "", next: Field = "/"
) -> Response:
    """With e-mail the address is confirmed first. Without, the account is marked unconfirmed."""
    settings = access.installation.settings
    if not settings.sign_up:
        raise Forbidden("accounts on this server are by invitation")
    if settings.smtp_url:
        tickets.mail_password_link(access, email)
        return go_to("/sign-in", _MAILED)
    access.rates.count("attempts from your network", access.network)
    password_hash = passwords.hashed(password)
    with access.installation.write() as session:
        user = service.add_user(session, email, verified=False)
        user.password_hash = password_hash
    return _enter(request, access, user, next)


@router.get("/reset")
def reset_page(request: Request, access: Caller) -> Response:
    return page(request, "accounts/reset.html")


@router.post("/reset")
def reset(access: Caller, email: Field) -> Response:
    tickets.mail_password_link(access, email)
    return go_to("/sign-in", _MAILED)


@router.get("/tickets/{secret}")
def ticket_page(request: Request, access: Caller, secret: str) -> Response:
    """Opening it uses nothing up, since mail scanners open every link."""
    return page(request, "accounts/ticket.html", ticket=tickets.described(access, secret))


@router.post("/tickets/{secret}")
def redeem(request: Request, access: Caller, secret: str, password: Secret = "") -> Response:
    token, path = tickets.redeem(access, secret, password)
    return _with_cookie(request, access, token, go_to(path, "Welcome."))


@router.get("/account")
def account(request: Request, access: Caller) -> Response:
    return page(request, "accounts/account.html", **api.list_tokens(access))


@router.post("/account/password")
def change_password(
    request: Request, access: Caller, password: Secret, current: Secret = ""
) -> Response:
    user = access.signed_in
    if user.password_hash:
        passwords.checked(access, user.email, current)
    password_hash = passwords.hashed(password)
    with access.installation.write() as session:
        session.get_one(User, user.id).password_hash = password_hash
        session.execute(
            delete(Token).filter_by(user_id=user.id).where(Token.expires_at.is_not(None))
        )
        token = service.new_sign_in(session, user)
    said = "The password is changed, and other browsers are signed out."
    return _with_cookie(request, access, token, go_to("/account", said))


def _provider(request: Request) -> Any:
    if request.app.state.provider is None:
        raise NotFound("this server has no sign-in through an institution")
    return request.app.state.provider


def _failed(error: Exception) -> NotSignedIn:
    log.warning("an OIDC sign-in failed: %s: %.200a", type(error).__name__, str(error))
    return NotSignedIn("the sign-in through your institution did not succeed; try again")


@router.get("/oidc/start")
async def start_oidc(request: Request, access: Caller, next: str = "/") -> Response:
    provider, back = _provider(request), access.installation.settings.link("/oidc/return")
    request.session.clear()
    request.session["next"] = local(next)[:500]
    try:
        response: Response = await provider.authorize_redirect(request, back)
    except Exception as error:  # the provider is away, or is no provider
        raise _failed(error) from None
    return response


@router.get("/oidc/return")
async def finish_oidc(request: Request, access: Caller) -> Response:
    provider = _provider(request)
    try:
        claims = await oidc.claims_of(provider, await provider.authorize_access_token(request))
    except Exception as error:  # each check of Authlib's has an error of its own
        raise _failed(error) from None

    def enter() -> Response:
        with access.installation.write() as session:
            user = oidc.user_for(session, claims)
        return _enter(request, access, user, request.session.pop("next", "/"))

    return await run_in_threadpool(enter)
