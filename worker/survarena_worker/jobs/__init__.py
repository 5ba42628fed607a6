"""One module for each kind of job. Each reads, computes with no transaction open, then writes."""
