"""Packets to the flow table: tracking, statistics and host context."""
