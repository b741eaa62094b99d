"""What every method shares: the estimator's interface, and the `Problem` that it solves."""
