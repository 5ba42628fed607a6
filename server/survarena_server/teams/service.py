from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from survarena_server.accounts.models import User
from survarena_server.challenges.models import Challenge, Organizer
from survarena_server.challenges.phases import open_phase
from survarena_server.errors import Conflict, NotFound
from survarena_server.names import checked_name, key_of
from survarena_server.teams.models import Member, Team


def _refuse_second_role(session: Session, challenge: Challenge, user: User) -> None:
    where = {"challenge_id": challenge.id, "user_id": user.id}
    if session.scalar(select(Organizer.id).filter_by(**where)):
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


def add_member(session: Session, challenge: Challenge, team: Team, user: User) -> None:
    _refuse_second_role(session, challenge, user)
    team.members.append(Member(challenge_id=challenge.id, user=session.merge(user)))


def create(session: Session, challenge: Challenge, user: User, name: str) -> Team:
    open_phase(challenge)
    name = checked_name(name, "a team's")
    team = Team(challenge_id=challenge.id, name=name, key=key_of(name), approved=False)
    add_member(session, challenge, team, user)
    with session.no_autoflush:
        taken = _lookup(session, challenge, name) is not None
    if taken or team.key in {key_of(baseline.name) for baseline in challenge.baselines}:
        raise Conflict(f"the name {name} is taken; choose another")
    session.add(team)
    return team


def add_organizer(session: Session, challenge: Challenge, user: User) -> None:
    _refuse_second_role(session, challenge, user)
    session.add(Organizer(challenge_id=challenge.id, user_id=user.id))
