from sqlalchemy import delete, select
from sqlalchemy.orm import Session, selectinload

from survarena_server.accounts.models import Ticket, User
from survarena_server.accounts.service import find_user
from survarena_server.challenges.models import Challenge, Organizer
from survarena_server.challenges.phases import current_phase
from survarena_server.errors import Conflict, NotFound
from survarena_server.mail import notify
from survarena_server.names import checked_name, key_of
from survarena_server.teams.models import Member, Team


def organizers(session: Session, challenge: Challenge) -> list[User]:
    found = select(User).join(Organizer).where(Organizer.challenge_id == challenge.id)
    return list(session.scalars(found.order_by(Organizer.id)))


def organizes(session: Session, challenge: Challenge, user: User) -> bool:
    return user.id in {organizer.id for organizer in organizers(session, challenge)}


def participants(session: Session, challenge: Challenge) -> list[User]:
    teams = (team for team in every(session, challenge) if team.approved and not team.disqualified)
    return [m.user for team in teams for m in team.members if m.accepted and m.approved]


def known_user(session: Session, email: str) -> User:
    if not (user := find_user(session, email)).verified:
        raise Conflict(f"anyone could have signed up as {email}; invite the address instead")
    return user


def _refuse_second_role(session: Session, challenge: Challenge, user: User) -> None:
    where = {"challenge_id": challenge.id, "user_id": user.id}
    if organizes(session, challenge, user):
        raise Conflict(
            f"{user.email} organizes this challenge, and so can have no other part in it"
        )
    if member := session.scalar(select(Member).filter_by(**where)):
        raise Conflict(f"{user.email} is in team {member.team.name}, and can have no other part")


def _lookup(session: Session, challenge: Challenge, name: str) -> Team | None:
    key = key_of(checked_name(name, "a team's"))
    return session.scalar(select(Team).filter_by(challenge_id=challenge.id, key=key))


def find(session: Session, challenge: Challenge, name: str) -> Team:
    team = _lookup(session, challenge, name)
    if team is None:
        raise NotFound(f"there is no team {name}; `survarena team list` shows them")
    return team


def every(session: Session, challenge: Challenge) -> list[Team]:
    teams = select(Team).filter_by(challenge_id=challenge.id).options(selectinload(Team.members))
    return list(session.scalars(teams.order_by(Team.id)))


def add_member(
    session: Session,
    challenge: Challenge,
    team: Team,
    user: User,
    *,
    approved: bool,
    accepted: bool = True,
) -> None:
    _refuse_second_role(session, challenge, user)
    person = session.get_one(User, user.id)
    member = Member(challenge_id=challenge.id, user=person, accepted=accepted, approved=approved)
    team.members.append(member)
    if not accepted:
        text, page = f"{user.email} asks to join {team.name}.", f"/challenges/{challenge.slug}/team"
        notify(session, _people(team), f"A request to join {team.name}", text, page)
    elif not approved:
        _ask_organizers(session, challenge, team, user)


def _people(team: Team) -> list[User]:
    return [member.user for member in team.members if member.accepted]


def _ask_organizers(session: Session, challenge: Challenge, team: Team, user: User) -> None:
    text = f"{user.email} of team {team.name} awaits your approval."
    page = f"/challenges/{challenge.slug}/manage/teams"
    with session.no_autoflush:
        notify(
            session, organizers(session, challenge), f"To approve: {challenge.title}", text, page
        )


def member_of(team: Team, email: str) -> Member:
    member = next((m for m in team.members if m.user.email == email.strip().lower()), None)
    if member is None:
        raise NotFound("the team has no such member")
    return member


def accept(session: Session, challenge: Challenge, team: Team, member: Member) -> None:
    if not member.accepted:
        member.accepted = True
        _ask_organizers(session, challenge, team, member.user)


def approve(session: Session, challenge: Challenge, team: Team, seen: list[str] | None) -> None:
    """`seen` keeps out whoever joined after the organizer last looked."""
    waiting = [m for m in team.members if m.accepted and (seen is None or m.user.email in seen)]
    news = [member.user for member in waiting if not (member.approved and team.approved)]
    team.approved = True
    for member in waiting:
        member.approved = True
    text, page = f"You can now take part with {team.name}.", f"/challenges/{challenge.slug}/team"
    notify(session, news, f"Approved: {challenge.title}", text, page)


def remove(session: Session, team: Team, member: Member, by_organizer: bool) -> None:
    """Nobody takes the data from one team to another, and a fresh quota, on their own say."""
    if member.approved and team.approved and not by_organizer:
        raise Conflict("only an organizer can take an approved member out of a team")
    team.members.remove(member)
    session.delete(member)
    if not (team.members or team.approved):
        session.execute(delete(Ticket).filter_by(team_id=team.id))
        session.delete(team)


def tell_of_ruling(session: Session, challenge: Challenge, team: Team, text: str) -> None:
    page = f"/challenges/{challenge.slug}/team"
    notify(session, _people(team), f"A ruling: {challenge.title}", text, page)


def create(session: Session, challenge: Challenge, user: User, name: str) -> Team:
    current_phase(challenge)
    name = checked_name(name, "a team's")
    team = Team(challenge_id=challenge.id, name=name, key=key_of(name), approved=False)
    add_member(session, challenge, team, user, approved=False)
    with session.no_autoflush:
        taken = _lookup(session, challenge, name) is not None
    if taken or team.key in {key_of(baseline.name) for baseline in challenge.baselines}:
        raise Conflict(f"the name {name} is taken; choose another")
    session.add(team)
    return team


def add_organizer(session: Session, challenge: Challenge, user: User) -> None:
    _refuse_second_role(session, challenge, user)
    session.add(Organizer(challenge_id=challenge.id, user_id=user.id))
