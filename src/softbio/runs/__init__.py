"""The run folder: its files, its lock and its migrations. Nothing here needs torch."""
