"""What runs inside a Linux guest: POSIX sh, one round trip each, and builtins wherever they will do.

Each prints lines of words, the first of which says what the line is. Values arrive as arguments.
The scripts for disks are in linux_disks/.
"""

TRY_AGAIN = 75
"""The exit status of a script that changed nothing, for a cause that passes."""

# An SSH session of an ordinary user, or an agent, may have no sbin in its PATH.
PRELUDE = """
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""

# Names are never cut apart: sysfs says what is a partition, and of what.
_DISKS_UNDER_ROOT = r"""
disks_under() {
  cd -P "$1" 2>/dev/null || return 0
  [ ! -e partition ] || cd -P ..
  if [ -e dm ] || [ -e md ]; then
    for below in "$PWD"/slaves/*; do disks_under "$below"; done
  else
    read -r sectors <size && say "disk ${PWD##*/} $sectors"
  fi
}
while read -r _ _ numbers _ point _ rest; do
  [ "$point" != / ] || root_numbers=$numbers root=${rest#*- }
done </proc/self/mountinfo
if [ "${root%% *}" = btrfs ]; then
  # Its device numbers are made up, and it may span several devices.
  root=${root#* }
  source=$(readlink -f "${root%% *}")
  for members in /sys/fs/btrfs/*/devices; do
    [ ! -e "$members/${source##*/}" ] || for member in "$members"/*; do disks_under "$member"; done
  done
else
  disks_under "/sys/dev/block/${root_numbers:-none}"
fi
"""

# Each write wakes the guest's agent, so a quick script says all its lines at its end.
SAYING = """
said=
say() { said="$said$*
"; }
trap 'printf %s "$said"' EXIT
"""

# nproc would follow this process's affinity and OMP_NUM_THREADS. Each resize runs this, so it starts nothing.
REPORT_SIZE = """
count_cores() {
  cores=0 IFS=,
  for range in $1; do cores=$((cores + ${range#*-} - ${range%-*} + 1)); done
  unset IFS
  say "cores $cores"
}
read -r ranges </sys/devices/system/cpu/online && count_cores "$ranges"
read -r boot </proc/sys/kernel/random/boot_id && say "boot $boot"
while read -r key kib _; do
  case $key in MemTotal: | MemAvailable:) say "$key $kib" ;; esac
  [ "$key" != MemAvailable: ] || break
done </proc/meminfo
if cd /sys/devices/system/memory 2>/dev/null && read -r block <block_size_bytes; then
  set -- memory*/state
  online=0
  for file; do read -r state 2>/dev/null <"$file" && [ "$state" = online ] && online=$((online + 1)); done
  say "blocks $block $online $#"
fi
"""

# Argument: anything but "", to leave out the disks under the root.
READ = f"""{PRELUDE}{SAYING}
no_disks=${{1-}}
{REPORT_SIZE}
[ -z "$no_disks" ] || exit 0
{_DISKS_UNDER_ROOT}"""

SHUT_DOWN = f"""{PRELUDE}
if command -v shutdown >/dev/null; then shutdown -P now; else poweroff; fi
"""
