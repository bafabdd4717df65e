"""Errors, atomic files, tables, progress, threads and tasks."""
