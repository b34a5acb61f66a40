"""Following objects through a video, and searching for new ones only where something changed."""
