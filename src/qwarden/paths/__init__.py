"""Hidden attack sequences: network description, enumeration and simulation."""
