"""The kinds of cascade. Each folder holds a model, its file format, its detector and its trainer."""
