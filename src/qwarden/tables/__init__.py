"""Other tools' files to the flow table."""
