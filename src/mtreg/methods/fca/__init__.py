"""FCA-MTR: radial basis features built per target, joined by a low-rank layer."""
