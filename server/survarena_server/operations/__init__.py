"""Running an installation: health, metrics, logs and backups."""
