"""The local prior: a gamma for each pixel, predicted from the patches around it."""

from .fitted import FittedLocalPrior
from .prior import LocalPrior

__all__ = ["FittedLocalPrior", "LocalPrior"]
