"""HTML pages. The offline report uses the same templates, so nothing is imported here."""
