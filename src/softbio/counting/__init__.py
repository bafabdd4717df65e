"""From tracks to anonymous totals."""
