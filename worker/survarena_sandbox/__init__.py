"""Runs an untrusted image under Docker, Podman or Apptainer. It knows nothing of patients."""
