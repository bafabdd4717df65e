"""Totals by the minute, in SQLite or PostgreSQL, and the way there."""
