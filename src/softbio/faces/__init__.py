"""Detect, align and classify the faces in a picture."""
