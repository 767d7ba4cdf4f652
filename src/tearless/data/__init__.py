"""From files and frames to typed columns and their second moments; prior knowledge."""
