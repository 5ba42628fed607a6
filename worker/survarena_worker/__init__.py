"""Celery workers: the jobs, the loop that leases them, and the processes that run it."""
