"""Metrics to pass as `metric=`, and the base class for your own."""

from lrstats.evaluation.catalogue import NAMES, get
from lrstats.evaluation.label_metrics import fbeta
from lrstats.evaluation.metric import Metric
from lrstats.evaluation.translation import Bleu, Chrf

__all__ = ["NAMES", "Bleu", "Chrf", "Metric", "fbeta", "get"]
