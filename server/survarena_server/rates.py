"""Limits on how often something may be done. Each server process counts for itself."""

from limits import RateLimitItem, RateLimitItemPerHour, RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from survarena_server.errors import TooOften
from survarena_server.settings import Settings


class Rates:
    def __init__(self, settings: Settings) -> None:
        self._counter = FixedWindowRateLimiter(MemoryStorage())
        self._limits: dict[str, RateLimitItem] = {
            "requests": RateLimitItemPerMinute(settings.requests_per_minute),
            "uploads": RateLimitItemPerMinute(settings.uploads_per_minute),
            "comparisons": RateLimitItemPerMinute(30),
            # The first is the tightest, and a stranger cannot use it up for somebody else.
            "sign-ins to this account from your network": RateLimitItemPerMinute(10, 15),
            "sign-ins to this account": RateLimitItemPerHour(100),
            "attempts from your network": RateLimitItemPerMinute(300, 15),
            "messages to this address": RateLimitItemPerHour(5),
            "invitations": RateLimitItemPerHour(300),
        }

    def count(self, what: str, *who: str) -> None:
        if not self._counter.hit(limit := self._limits[what], what, *who):
            minutes = limit.get_expiry() // 60
            raise TooOften(
                f"too many {what}: the limit is {limit.amount:,} in {minutes} min; try again later"
            )

    def forget(self, what: str, *who: str) -> None:
        self._counter.clear(self._limits[what], what, *who)
