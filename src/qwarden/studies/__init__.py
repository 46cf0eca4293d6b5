"""Each paper's experiment, as a short recipe over the other packages."""
