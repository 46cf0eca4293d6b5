"""Flow table to matrix: fitted steps, sampling and splits."""
