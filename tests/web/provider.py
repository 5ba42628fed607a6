"""`python -m tests.web.provider PORT` serves oidc-provider-mock on loopback."""

import sys
from operator import attrgetter

import oidc_provider_mock
from authlib.oauth2.rfc6749 import OAuth2Request

if __name__ == "__main__":
    # The provider still reads these where Authlib kept them before 1.6.
    for name in ("redirect_uri", "data"):
        setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")))
    oidc_provider_mock.app(require_nonce=True).run("127.0.0.1", int(sys.argv[1]))
