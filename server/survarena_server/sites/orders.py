"""What a site is given: its order, the models in it, and both as one file."""

import tarfile
from collections.abc import Iterator
from dataclasses import dataclass

from survarena_cohort.external.brief import Model, Order
from survarena_cohort.external.signing import MODELS, ORDER_FILE, signed
from survarena_server.challenges.models import Challenge
from survarena_server.challenges.release import read_brief
from survarena_server.errors import Conflict, NotFound
from survarena_server.sites.models import Site
from survarena_server.storage import Storage
from survarena_server.submissions.models import Status, Submission
from survarena_server.uploads.models import ImageUpload
from survarena_server.uploads.parts import parts_of


def _model_digest(challenge: Challenge, row: Submission) -> str | None:
    if row.team_id:
        return row.digest if row.upload_id else None
    return next((b.model_digest for b in challenge.baselines if b.id == row.baseline_id), None)


def why_it_stays(challenge: Challenge, row: Submission) -> str | None:
    if _model_digest(challenge, row):
        return None
    if row.team_id:
        return "it is only a file of predictions for the test patients, with no model to run"
    return "its fitted model would hold training patients' rows"


@dataclass(frozen=True)
class Shipment:
    """It needs no database, so that its models can be streamed after the transaction."""

    order: Order
    key: str | None
    storage: Storage
    images: dict[str, ImageUpload]

    @classmethod
    def of(cls, storage: Storage, challenge: Challenge, site: Site) -> "Shipment":
        models, images = [], {}
        for asked in site.requests:
            row = asked.submission
            if row.status == Status.SCORED and (digest := _model_digest(challenge, row)):
                fields = {"id": row.public_id, "name": asked.name, "sha256": digest}
                models.append(Model(**fields, kind="container" if row.upload else "baseline"))
                if row.upload and row.upload.parts:
                    images[digest] = row.upload
        # Baselines first, so that no team's entry can have one withheld for being too like it.
        models.sort(key=lambda model: model.kind)
        brief = read_brief(storage, challenge)
        order = Order(site=site.name, version=challenge.version, brief=brief, models=models)
        return cls(order, site.token_digest, storage, images)

    def signed_order(self) -> bytes:
        if self.key is None:
            raise Conflict(f"the token of {self.order.site} is revoked; give it a new one")
        return signed(self.order, self.key)

    def model(self, sha256: str) -> tuple[int, Iterator[bytes]]:
        """Its size and its bytes."""
        if sha256 not in {model.sha256 for model in self.order.models}:
            raise NotFound("this site was not asked to run such a model")
        if image := self.images.get(sha256):
            return image.size, parts_of(self.storage, image)
        return len(content := self.storage.get(sha256)), iter([content])

    def bundle(self) -> Iterator[bytes]:
        """A tar file, written by hand because `tarfile` cannot be read from as it writes."""
        order = self.signed_order()

        def member(name: str, size: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
            header = tarfile.TarInfo(name)
            header.size = size
            yield header.tobuf()
            yield from chunks
            yield bytes(-size % tarfile.BLOCKSIZE)

        def members() -> Iterator[bytes]:
            yield from member(ORDER_FILE, len(order), iter([order]))
            for digest in dict.fromkeys(model.sha256 for model in self.order.models):
                yield from member(f"{MODELS}/{digest}", *self.model(digest))
            yield bytes(2 * tarfile.BLOCKSIZE)

        return members()
