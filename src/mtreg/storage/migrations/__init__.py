"""The parts of older model files, converted to today's as a file is opened."""
