"""What every method shares: the estimator contract, folds, tuning and fitted shapes."""
