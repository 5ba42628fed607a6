"""For every route, who is heard. Anyone else gets 401, 403 or 404.

A page or a form at a REST route's own path has its rule, unless `page_rules` gives another.
"""

OUTSIDERS = {None, "stranger", "pending", "rival"}  # the last organizes another challenge
TEAMS, ORGANIZER, SITE = {"alpha", "beta"}, {"organizer"}, {"north"}
EVERYONE = OUTSIDERS | TEAMS | ORGANIZER | SITE | {"south"}  # a site of the other challenge
USERS = EVERYONE - {None, "south"} - SITE
CREATORS, INSIDE = {"organizer", "rival"}, TEAMS | ORGANIZER
C, S = "/challenges/{slug}", "/submissions/{id}"


def sighted(public):
    return EVERYONE if public else INSIDE | SITE


def readers(public, stage):
    """Of test results."""
    return sighted(public) - SITE if stage == "published" else ORGANIZER


def rules(public, stage):
    results, own = readers(public, stage), {"alpha", "organizer"}
    by_role = [
        (EVERYONE, "GET", "/healthz /readyz /challenges /openapi.json"),
        (set(), "GET", "/metrics"),
        (set(), "POST", "/login"),  # with a wrong password
        (USERS, "GET", "/me /me/tokens"),
        (USERS, "POST", f"/me/tokens {C}/teams {C}/join"),
        ({"organizer"}, "POST", "/me/tokens/{number}/revoke"),
        (CREATORS, "POST", "/challenges"),
        (sighted(public), "GET", f"{C} {C}/validation"),
        (results, "GET", f"{C}/leaderboard {C}/leaderboard.csv {C}/entries/{{id}} {C}/compare"),
        (INSIDE, "GET", f"{C}/files {C}/files/{{name}} {C}/submissions"),
        (set(), "GET", f"{C}/imaging/{{sha256}}"),  # tests/imaging has a challenge with images
        (INSIDE | {"pending"}, "GET", f"{C}/teams"),
        (TEAMS, "POST", f"{C}/submissions {C}/uploads {C}/agreement/accept"),
        (set(), "PUT", f"{C}/uploads/{{id}}/parts/{{number}}"),
        (own, "GET", S),
        (own, "POST", f"{S}/withdraw {S}/cancel {S}/description"),
        (
            own,
            "POST",
            " ".join(
                f"{C}/teams/{{name}}/{end}"
                for end in ("members/accept", "members/remove", "invitations")
            ),
        ),
        (ORGANIZER, "GET", f"{S}/analyses {C}/jobs {C}/audit {C}/archives/{{name}} {C}/sites"),
        (ORGANIZER, "GET", f"{C}/sites/{{name}}/order {C}/sites/{{name}}/bundle"),
        (ORGANIZER, "PUT", f"{C}/imaging/{{sha256}}"),
        (ORGANIZER, "POST", f"{S}/rerun {S}/disqualify {S}/reinstate"),
        (ORGANIZER, "POST", " ".join(f"{C}/{end}" for end in ORGANIZING.split())),
        (SITE | {"south"}, "GET", "/site/order"),
        (SITE if stage != "open" else set(), "GET", "/site/models/{sha256}"),
        (SITE | {"south"}, "POST", "/site/reports"),
    ]
    return {(method, path): roles for roles, method, paths in by_role for path in paths.split()}


ORGANIZING = """
    versions description announcements agreement delete publish imaging jobs/retry
    phases/{phase}/close phases/{phase}/extend organizers organizers/invitations
    teams/{name}/approve teams/{name}/members teams/{name}/disqualify teams/{name}/reinstate
    sites sites/{name}/token sites/{name}/revoke sites/{name}/requests sites/{name}/release
    sites/{name}/cohort sites/{name}/reports
"""
MANAGING = "teams submissions sites queue audit settings correct archives/{name}"


def page_rules(public):
    by_role = [
        (EVERYONE, "GET", "/ /sign-in /sign-up /reset /assets/{asset} /tickets/{secret}"),
        (EVERYONE, "POST", "/sign-up /sign-out /reset /tickets/{secret}"),
        (set(), "POST", "/sign-in"),  # with a wrong password
        (set(), "GET", "/oidc/start /oidc/return"),  # with no provider
        (USERS, "GET", f"/account {C}/team"),
        (USERS, "POST", "/account/password"),
        (sighted(public) | USERS, "GET", C),  # strangers get only a form to ask to take part
        (sighted(public), "GET", f"{C}/leaderboard"),
        (CREATORS, "GET", "/new"),
        (CREATORS, "POST", "/new"),
        (ORGANIZER, "GET", "/new/{draft} /new/{draft}/check"),
        (
            ORGANIZER,
            "POST",
            f"/new/{{draft}} /new/{{draft}}/open /new/{{draft}}/discard {C}/manage/correct",
        ),
        (
            ORGANIZER,
            "GET",
            " ".join([f"{C}/manage", *(f"{C}/manage/{end}" for end in MANAGING.split())]),
        ),
    ]
    return {(method, path): roles for roles, method, paths in by_role for path in paths.split()}
