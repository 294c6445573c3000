"""FreeBSD jails, capped with rctl and a ZFS quota."""
