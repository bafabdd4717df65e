"""Metrics, intervals and reports. No torch here: what is scored is the deployed file."""
