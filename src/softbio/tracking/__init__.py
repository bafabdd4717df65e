"""From detections to tracks, with smoothed estimates."""
