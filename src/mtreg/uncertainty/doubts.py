"""The uncertainty around an outlier that no other row confirms or refutes."""

from dataclasses import dataclass

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats


@storable("doubts")
@dataclass(frozen=True)
class Doubts:
    """Extra variance around the rows of outliers in doubt, falling to 0 at their neighbours."""

    centers: Floats  # (values, inputs)
    metric: Floats  # one over each input's standard deviation
    radii: Floats  # in that metric
    variances: Floats  # (values, targets), at the centres and on the error scale

    def __post_init__(self) -> None:
        require(self.centers.shape == (len(self.radii), len(self.metric)), "the values in doubt")
        require(self.variances.ndim == 2 and len(self.variances) == len(self.radii), "their sizes")
        require(np.isfinite(self.centers * self.metric).all(), "the values in doubt")
        require((self.radii > 0).all() and (self.variances >= 0).all(), "the values in doubt")

    def variance(self, inputs: Floats) -> Floats:
        """Return the extra variance of each row and target."""
        from scipy.spatial.distance import cdist  # a plain prediction must not wait for it

        distances = cdist(inputs * self.metric, self.centers * self.metric)
        return (1 - (distances / self.radii).clip(max=1) ** 2) @ self.variances
