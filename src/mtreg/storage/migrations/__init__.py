"""The parts of older model files, converted to the current classes as a file is opened."""
