"""The folder that `cv-premap run` puts on PYTHONPATH. Python runs its sitecustomize as it starts."""
