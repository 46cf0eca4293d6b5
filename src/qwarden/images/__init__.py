"""Sessions as images of their packets' headers (Yang 2021, chapter 4)."""
