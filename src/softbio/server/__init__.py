"""`serve`: the site file, cameras, the store, routes and pages."""
