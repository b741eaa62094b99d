"""Searching for inputs that give wanted results: best guesses, and the next experiments."""
