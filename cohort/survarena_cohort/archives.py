"""Telling an image archive from a prediction file."""

from typing import BinaryIO

_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9")


def is_image_archive(file: BinaryIO) -> bool:
    """Whether it is a tar file, or is compressed as one may be. The file is rewound."""
    opening = file.read(512)
    file.seek(0)
    return opening.startswith(_COMPRESSED) or opening[257:262] == b"ustar"
