"""The model file, the named models, and the runtimes that run them."""
