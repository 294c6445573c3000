"""A stand-in for a FreeBSD host. Its commands import this package, so nothing else belongs here."""
