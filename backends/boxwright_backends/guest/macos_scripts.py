"""What runs inside a macOS guest: POSIX sh, one round trip each."""

# An agent started by launchd may have no sbin in its PATH.
_PRELUDE = 'export LC_ALL=C PATH="$PATH:/usr/bin:/bin:/usr/sbin:/sbin"; '

READ = f"{_PRELUDE}sysctl -n hw.ncpu hw.memsize kern.bootsessionuuid && vm_stat"

SHUT_DOWN = f"{_PRELUDE}shutdown -h now"
