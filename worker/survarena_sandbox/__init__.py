"""Runs an untrusted image under Docker or Podman. It knows nothing of challenges or patients."""
