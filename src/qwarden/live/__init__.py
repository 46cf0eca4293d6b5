"""Sources that do not end: an interface, a pipe, or a folder that Zeek writes to."""
