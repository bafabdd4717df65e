"""Earlier name of what `predictions` holds."""

from softbio.evaluation.predictions import Predictions as Answers

__all__ = ["Answers"]
