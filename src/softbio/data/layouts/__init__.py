"""One reader for each way that labelled images are laid out."""
