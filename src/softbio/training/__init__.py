"""Backbones, augmentation, one loop, one small file for each method, and the model file."""
