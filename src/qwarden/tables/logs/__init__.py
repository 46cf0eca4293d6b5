"""Other monitors' flow logs, mapped onto the flow table."""
