"""From an image to boxes: pyramid, scan, grouping and suppression."""
