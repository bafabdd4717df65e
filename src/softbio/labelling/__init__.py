"""Which images to ask about next, and the label file that is being filled in."""
