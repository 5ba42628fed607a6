"""E-mail, as plain text. It goes out after its transaction, and nothing waits for it."""

import logging
import smtplib
import ssl
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sqlalchemy.orm import Session

from survarena_server.accounts.models import User
from survarena_server.settings import Settings

log = logging.getLogger(__name__)


class Letter(NamedTuple):
    to: str
    subject: str
    text: str
    path: str


def outbox(session: Session) -> list[Letter]:
    letters: list[Letter] = session.info.setdefault("outbox", [])
    return letters


def notify(session: Session, users: Iterable[User], subject: str, text: str, path: str) -> None:
    """An address that nobody has confirmed may be a stranger's, and gets no news."""
    outbox(session).extend(Letter(u.email, subject, text, path) for u in users if u.verified)


class Mailer:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._sender = settings, ThreadPoolExecutor(1, "mail")

    def send(self, letters: list[Letter]) -> None:
        for letter in letters if self._settings.smtp_url else []:
            self._sender.submit(self._deliver, letter)

    def _message(self, letter: Letter) -> EmailMessage:
        message, (user, _, domain) = EmailMessage(), letter.to.rpartition("@")
        message["From"], message["To"] = self._settings.mail_from, Address("", user, domain)
        # The library would decode "=?", and so let a name put anything in the header.
        message["Subject"] = " ".join(letter.subject.replace("=?", "= ?").split())
        message["Date"] = formatdate()
        message["Message-ID"] = make_msgid(domain=urlsplit(self._settings.link("")).hostname)
        message.set_content(f"{letter.text}\n\n{self._settings.link(letter.path)}\n")
        return message

    def _deliver(self, letter: Letter) -> None:
        url, tls = urlsplit(self._settings.smtp_url or ""), ssl.create_default_context()
        host = url.hostname or ""
        try:
            with (
                smtplib.SMTP_SSL(host, url.port or 465, timeout=30, context=tls)
                if url.scheme == "smtps"
                else smtplib.SMTP(host, url.port or 587, timeout=30)
            ) as server:
                if url.scheme == "smtp" and host not in ("localhost", "127.0.0.1", "::1"):
                    server.starttls(context=tls)
                if url.username:
                    server.login(unquote(url.username), unquote(url.password or ""))
                server.send_message(self._message(letter))
        except Exception as error:  # whose text would name the address
            log.warning("an e-mail could not be sent: %s", type(error).__name__)

    def close(self) -> None:
        self._sender.shutdown()
