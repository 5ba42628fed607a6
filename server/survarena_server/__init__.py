"""The REST API and the pages. One sub-package for each feature; `blinding` guards them all."""
