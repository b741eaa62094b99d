"""From wanted results to inputs: best guesses, and the next experiments."""
