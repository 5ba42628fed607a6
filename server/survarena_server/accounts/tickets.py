"""Links that work once, to set a password or to take up an invitation."""

from datetime import timedelta
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from survarena_server.access import Access
from survarena_server.accounts import passwords, service
from survarena_server.accounts.models import Ticket, User
from survarena_server.challenges.models import Challenge
from survarena_server.columns import Json, now
from survarena_server.errors import Conflict, Forbidden, NotFound, NotSignedIn
from survarena_server.mail import Letter, outbox
from survarena_server.teams import service as teams
from survarena_server.teams.models import Team

BY_MAIL, BY_HAND = timedelta(hours=2), timedelta(days=14)


def issue(session: Session, email: str, lasts: timedelta, **fields: Any) -> str:
    """Return the link's path."""
    session.execute(delete(Ticket).where(Ticket.expires_at < now()))
    secret, digest = service.new_secret("st")
    address = service.address_of(email)
    session.add(Ticket(digest=digest, email=address, expires_at=now() + lasts, **fields))
    return f"/tickets/{secret}"


def mail_password_link(access: Access, email: str) -> None:
    """For sign-up and reset alike, so that neither tells whether the address has an account."""
    settings, email = access.installation.settings, service.address_of(email)
    if not settings.smtp_url:
        raise Conflict("this server sends no e-mail; ask its administrator for a link")
    access.rates.count("attempts from your network", access.network)
    access.rates.count("messages to this address", email)
    with access.installation.write() as session:
        if settings.sign_up or service.user_at(session, email):
            text = (
                "This link sets the password of your survarena account. It works once, for two "
                "hours. If you did not ask for it, do nothing."
            )
            path = issue(session, email, BY_MAIL, proves_address=True)
            outbox(session).append(Letter(email, "Set your survarena password", text, path))


def invite(
    access: Access, session: Session, email: str, challenge: Challenge, team: Team | None
) -> Json:
    """Without e-mail the inviter gets the link to pass on, so it proves nothing of the address."""
    settings, inviter = access.installation.settings, access.signed_in
    access.rates.count("invitations", inviter.email)
    path = issue(
        session,
        email,
        BY_HAND,
        proves_address=bool(settings.smtp_url),
        challenge_id=challenge.id,
        team_id=team and team.id,
        by_organizer=teams.organizes(session, challenge, inviter),
    )
    part = f"join team {team.name} in" if team else "organize"
    text = f"{inviter.email} invites you to {part} “{challenge.title}”. The link lasts 14 days."
    subject = f"Invitation: {challenge.title}"
    outbox(session).append(Letter(address := service.address_of(email), subject, text, path))
    return {"email": address, "link": None if settings.smtp_url else settings.link(path)}


def find(session: Session, secret: str) -> Ticket:
    found = (
        select(Ticket).filter_by(digest=service.hash_of(secret)).where(Ticket.expires_at > now())
    )
    if (ticket := session.scalar(found)) is None:
        raise NotFound("the link has been used or has expired; ask for a new one")
    return ticket


def described(access: Access, secret: str) -> Json:
    with access.installation.read() as session:
        ticket = find(session, secret)
        challenge = ticket.challenge_id and session.get_one(Challenge, ticket.challenge_id)
        return {
            "email": ticket.email,
            "title": challenge and challenge.title,
            "team": ticket.team_id and session.get_one(Team, ticket.team_id).name,
            "needs_password": not (challenge and service.user_at(session, ticket.email)),
        }


def _holder(access: Access, session: Session, ticket: Ticket, password_hash: str | None) -> User:
    """An invitation never opens an account that exists: its owner must be signed in."""
    user = service.user_at(session, ticket.email)
    if user and ticket.challenge_id:
        if access.user is None:
            raise NotSignedIn(f"sign in as {ticket.email} to accept the invitation")
        if access.user.id != user.id:
            raise Forbidden(f"the invitation is for {ticket.email}; sign in with that address")
        user.verified |= ticket.proves_address
        return user
    user = user or service.add_user(session, ticket.email, verified=ticket.proves_address)
    if user.password_hash:
        service.revoke_all(session, user)
    if ticket.proves_address:
        service.confirm_owner(session, user)
    user.password_hash = password_hash
    session.execute(delete(Ticket).filter_by(email=user.email, challenge_id=None))
    return user


def redeem(access: Access, secret: str, password: str) -> tuple[str, str]:
    """Return a sign-in for the holder, and the page to go to."""
    needed = described(access, secret)["needs_password"]
    password_hash = passwords.hashed(password) if needed else None
    with access.installation.write() as session:
        ticket = find(session, secret)
        session.execute(delete(Ticket).filter_by(id=ticket.id))
        user, page = _holder(access, session, ticket, password_hash), "/"
        if ticket.challenge_id:
            challenge = session.get_one(Challenge, ticket.challenge_id)
            page = f"/challenges/{challenge.slug}/{'team' if ticket.team_id else 'manage'}"
            if ticket.team_id:
                team = session.get_one(Team, ticket.team_id)
                teams.add_member(session, challenge, team, user, approved=ticket.by_organizer)
            else:
                teams.add_organizer(session, challenge, user)
        return service.new_sign_in(session, user), page
