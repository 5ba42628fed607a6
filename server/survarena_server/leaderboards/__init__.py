"""Stored leaderboards."""
