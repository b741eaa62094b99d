"""From held-out errors to the spread of a prediction."""
