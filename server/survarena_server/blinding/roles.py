"""Someone's standing in a challenge, and what each standing allows."""

from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from survarena_server.accounts.models import User
from survarena_server.challenges.models import Acceptance, Challenge, Organizer
from survarena_server.errors import Forbidden, NotFound, NotSignedIn
from survarena_server.names import key_of
from survarena_server.sites.models import Site
from survarena_server.submissions.models import Submission
from survarena_server.teams.models import Member, Team


@dataclass
class Viewer:
    """`audited` collects what must go on the record."""

    session: Session
    challenge: Challenge
    user: User | None = None
    organizes: bool = False
    member: Member | None = None
    site: Site | None = None
    audited: list[str] = field(default_factory=list)

    @property
    def obstacle(self) -> str | None:
        """Why a member has only the rights of anyone."""
        if (member := self.member) is None:
            return None
        if member.team.disqualified:
            return f"your team {member.team.name} is disqualified: {member.team.disqualified}"
        if not member.accepted:
            return f"team {member.team.name} has yet to accept your request"
        if not member.team.approved:
            return f"your team {member.team.name} awaits an organizer's approval"
        return None if member.approved else "your place in the team awaits an organizer's approval"

    @property
    def team(self) -> Team | None:
        return self.member.team if self.member and not self.obstacle else None

    @property
    def sees_challenge(self) -> bool:
        return bool(self.challenge.public or self.organizes or self.team or self.site)

    @property
    def has_agreed(self) -> bool:
        if (agreement := self.challenge.agreement) is None or self.user is None:
            return agreement is None
        where = {"challenge_id": self.challenge.id, "user_id": self.user.id}
        accepted = select(Acceptance.id).filter_by(**where, number=agreement.number)
        return self.session.scalar(accepted) is not None


def viewer_of(
    session: Session, challenge: Challenge, user: User | None, site: Site | None = None
) -> Viewer:
    if user is None:
        own = session.get(Site, site.id) if site and site.challenge_id == challenge.id else None
        return Viewer(session, challenge, site=own)
    where = {"challenge_id": challenge.id, "user_id": user.id}
    organizes = session.scalar(select(Organizer.id).filter_by(**where)) is not None
    member = session.scalar(select(Member).filter_by(**where).options(joinedload(Member.team)))
    return Viewer(session, challenge, user, organizes, member)


def no_such_challenge(user: User | None) -> Exception:
    """The same whether it does not exist or may not be seen."""
    if user is None:
        return NotSignedIn("there is no such public challenge; sign in to see private ones")
    return NotFound("there is no such challenge, or you have no team in it yet")


def denial(viewer: Viewer, message: str) -> Exception:
    if viewer.obstacle:
        return Forbidden(viewer.obstacle)
    if not viewer.sees_challenge:
        return no_such_challenge(viewer.user)
    return Forbidden(message) if viewer.user or viewer.site else NotSignedIn(f"sign in: {message}")


def require_sight(viewer: Viewer) -> None:
    if not viewer.sees_challenge:
        raise denial(viewer, "")


def require_organizer(viewer: Viewer, doing: str | None = None) -> None:
    if not viewer.organizes:
        raise denial(viewer, "only this challenge's organizers may do that")
    if doing:
        viewer.audited.append(doing)


def require_team(viewer: Viewer) -> Team:
    if viewer.team is None:
        raise denial(viewer, "only an approved team may do that; see `survarena team create`")
    return viewer.team


def require_creator(user: User) -> None:
    if not user.may_organize:
        raise Forbidden("only organizers may create challenges; ask the administrator")


def require_agreed_team(viewer: Viewer) -> Team:
    team = require_team(viewer)
    if not viewer.has_agreed:
        command = f"survarena agreement {viewer.challenge.slug}"
        raise Forbidden(
            f"first accept the data-use agreement, on your team's page or by `{command}`"
        )
    return team


def require_member(viewer: Viewer, team_name: str) -> None:
    """Of that team, whether or not it is approved yet; or an organizer."""
    member = viewer.member
    if not (member and member.accepted and member.team.key == key_of(team_name)):
        require_organizer(viewer)


def require_site(viewer: Viewer) -> Site:
    if viewer.site is None:
        raise denial(viewer, "this needs a site's own token")
    return viewer.site


def require_own(viewer: Viewer, submission: Submission) -> None:
    if not (viewer.organizes or (viewer.team and submission.team_id == viewer.team.id)):
        raise NotFound("there is no such submission")
