"""Backbones, heads, and their way into a model file."""
