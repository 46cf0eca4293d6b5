"""Verdicts to incidents: grouping, reasons, suppression and EVE."""
