"""An OpenID Connect provider on loopback, which can be told to misbehave."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


class _Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        own, address = self.server, urlsplit(self.path)
        if address.path == "/authorize":
            own.asked = dict(parse_qsl(address.query))
            back = urlencode({"code": "once", "state": own.asked["state"]})
            return self.answer(302, Location=f"{own.asked['redirect_uri']}?{back}")
        ends = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
        ends |= {"jwks_uri": "keys", "userinfo_endpoint": "user"}
        pages = {
            "/.well-known/openid-configuration": {"issuer": own.url}
            | {key: f"{own.url}/{end}" for key, end in ends.items()},
            "/keys": {"keys": [own.key.as_dict(private=False)]},
            "/user": {"sub": own.claims.get("sub")} | own.user_info,
        }
        return self.answer(200, pages[address.path])

    def do_POST(self):
        own, form = (
            self.server,
            dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())),
        )
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        client = f"Basic {base64.b64encode(b'arena:secret').decode()}"
        if (proof.decode().rstrip("="), self.headers["Authorization"]) != (
            own.asked["code_challenge"],
            client,
        ):
            return self.answer(400, {"error": "invalid_grant"})
        claims = {"iss": own.url, "aud": "arena", "nonce": own.asked["nonce"]}
        claims |= {"iat": int(time.time()), "exp": int(time.time()) + 60} | own.claims
        token = jwt.encode({"alg": "RS256", "kid": "one"}, claims, own.signing_key)
        return self.answer(200, {"access_token": "x", "token_type": "Bearer", "id_token": token})

    def log_message(self, *arguments):
        pass


def new_key():
    return RSAKey.generate_key(2048, {"kid": "one"})


class Provider(ThreadingHTTPServer):
    """It signs in whoever `claims` says, without asking."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.claims, self.user_info = f"http://127.0.0.1:{self.server_port}", {}, {}
        self.key = self.signing_key = new_key()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
