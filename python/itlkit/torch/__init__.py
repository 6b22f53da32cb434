"""Information theoretic losses for PyTorch.

`ZEDMLoss` suits regression or classification with gross errors in the targets. `ErrorEntropyLoss`
suits regression with skewed or multimodal noise. `cs_divergence` matches two distributions, and
`quadratic_mutual_information` makes two batches dependent, or independent.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    message = "itlkit.torch needs PyTorch: pip install torch"
    raise ModuleNotFoundError(message, name=error.name) from error

from ._functions import cs_divergence, quadratic_mutual_information
from ._losses import ErrorEntropyLoss, ZEDMLoss

__all__ = ["ErrorEntropyLoss", "ZEDMLoss", "cs_divergence", "quadratic_mutual_information"]
