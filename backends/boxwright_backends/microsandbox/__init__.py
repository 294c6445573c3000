"""microsandbox sandboxes, through the host's own `msb`."""
