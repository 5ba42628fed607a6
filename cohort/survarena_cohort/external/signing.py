"""Orders and reports that travel as files, signed with the hash of the site's token."""

import hmac
import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from survarena_cohort.faults import InputError

Content = TypeVar("Content", bound=BaseModel)

MAX_BYTES = 2**24
ORDER_FILE, MODELS = "order.json", "models"  # in a bundle, and in a site's folder


def _signature(content: Any, key: str) -> str:
    return hmac.digest(key.encode(), json.dumps(content, sort_keys=True).encode(), "sha256").hex()


def signed(content: BaseModel, key: str) -> bytes:
    plain = content.model_dump(mode="json")
    return json.dumps({"content": plain, "signature": _signature(plain, key)}, indent=1).encode()


class Envelope(BaseModel):
    content: dict[str, Any]
    signature: str

    @classmethod
    def read(cls, file: bytes) -> "Envelope":
        try:
            return cls.model_validate_json(file)
        except ValidationError:
            raise InputError("this is not a file that `survarena site export` wrote") from None

    def open(self, kind: type[Content], key: str) -> Content:
        if not hmac.compare_digest(self.signature.encode(), _signature(self.content, key).encode()):
            raise InputError(
                "the signature does not match: the file was changed, or was made for another "
                "site or token"
            )
        try:
            return kind.model_validate(self.content)
        except ValidationError as error:
            found = error.errors()[0]
            raise InputError(f"the file is faulty at {found['loc']!a}: {found['msg']}") from None
