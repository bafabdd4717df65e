"""Convert a model for other runtimes, check the result, and time it on this device."""
