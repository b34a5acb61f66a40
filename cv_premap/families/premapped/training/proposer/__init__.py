"""Training the proposer: a short, class-blind cascade whose boxes a refiner names, scores and places."""

from cv_premap.families.premapped.training.proposer.run import train_proposer

__all__ = ["train_proposer"]
