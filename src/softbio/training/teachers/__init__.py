"""Frozen pretrained networks that turn prompts and a few labels into labels for a whole pool."""
