"""What the server answers: the API, its monitoring, and the pages."""
