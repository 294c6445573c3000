"""What runs inside a Linux guest for hot-plug: POSIX sh, one round trip each. Lines are KEY VALUE."""

from boxwright_backends.guest.linux_scripts import REPORT_SIZE, SAYING

RULE = "/etc/udev/rules.d/80-boxwright-memory.rules"
RULE_SCRIPT = "/etc/udev/boxwright-online-memory"
DECLINED = 75
"""The exit status of a script whose guest did not find, or did not let go of, what was asked."""

_PRELUDE = """
export LC_ALL=C PATH="$PATH:/usr/sbin:/usr/bin:/sbin:/bin"
"""

# A script outlives a caller that died. The newest one has the turn, and an older one gives up.
_TURNS = f"""
turn=/run/boxwright-hotplug.pid
echo $$ 2>/dev/null >$turn || turn=/dev/null
keep_turn() {{ ! read -r newest <$turn || [ "$newest" = $$ ] || exit {DECLINED}; }}
"""

# Argument of keep_waiting: a figure. It fails once that has stood still for $seconds.
_WAITING = """
keep_waiting() {
  IFS=. read -r now _ </proc/uptime
  if [ "$1" != "${progress-}" ]; then progress=$1 deadline=$((now + seconds)); return; fi
  [ "$now" -le "$deadline" ] && { sleep 0.02 2>/dev/null || sleep 1; }
}
"""

# The globs give the blocks in the order of their addresses.
# Only movable memory is likely to leave again, and the kernel cannot keep its own data there. Its manual
# holds a ratio of 3 to 1 to be safe, so the lowest new blocks go to the kernel until it has a quarter.
_BLOCKS = """
scan_blocks() {
  found=0 online=0 kernel=0 top=0 offline= falling=
  for block in memory? memory?? memory??? memory???? memory????? memory??????; do
    [ -e "$block" ] && read -r state <"$block/state" || continue
    found=$((found + 1)) top=$((top + 1)) falling="$block $falling"
    [ "$state" = online ] || { offline="$offline $block"; continue; }
    online=$((online + 1))
    read -r zone _ <"$block/valid_zones"
    [ "$zone" = Movable ] || kernel=$((kernel + 1)) top=0
  done
}
online_blocks() {
  refused=0
  for block in $offline; do
    if [ $((kernel * 4)) -lt "$1" ]; then
      way=online_kernel kernel=$((kernel + 1))
    else
      way=online_movable
    fi
    echo "${own_way:-$way}" >"$block/state" || refused=1
  done
  return $refused
}
"""

# Debian and Ubuntu have a rule that is only for Hyper-V and Xen, which it tells by sys_vendor.
_POLICY = f"""
find_policy() {{
  own_way= policy=none
  read -r automatic 2>/dev/null <auto_online_blocks || automatic=offline
  if [ "$automatic" != offline ]; then
    own_way=$automatic policy=own
  elif [ -s {RULE} ]; then
    policy=ours
  else
    for rule in $(grep -ls 'ATTR{{state}}="' /etc/udev/rules.d/*.rules /lib/udev/rules.d/*.rules); do
      if grep -q '="memory"' "$rule" && ! grep -q sys_vendor "$rule"; then own_way=online policy=own; fi
    done
  fi
}}
"""

AT_BOOT = f"""# Brings plugged memory online. {RULE} runs it.
{_BLOCKS}
cd /sys/devices/system/memory && scan_blocks && online_blocks "$found" || :
"""

RULE_TEXT = (
    "# Written by Boxwright, so that this VM has all its memory after a boot.\n"
    f'SUBSYSTEM=="memory", ACTION=="add", ATTR{{state}}=="offline", RUN+="/bin/sh {RULE_SCRIPT}"\n'
)

# Argument: anything but "", to leave out memory.
READ_SUPPORT = f"""{_PRELUDE}{SAYING}{_BLOCKS}{_POLICY}
cd /sys/devices/system/cpu || exit
[ ! -w uevent ] || say may-write
[ ! -d hotplug ] || say cpu-hotplug
read -r possible <possible && say "last-cpu ${{possible##*[-,]}}"
[ -z "${{1-}}" ] || exit 0
cd /sys/devices/system/memory 2>/dev/null && read -r block_size <block_size_bytes || exit 0
scan_blocks
find_policy
say "blocks $((0x$block_size)) $found $kernel $top"
say "policy $policy"
[ ! -w {RULE.rpartition("/")[0]} ] || say may-write-rule
[ ! -d /sys/firmware/acpi/hotplug/memory ] || say modules
for device in /sys/bus/virtio/devices/*; do
  [ -e "$device" ] && read -r kind <"$device/device" && [ "$kind" = 0x0018 ] || continue
  [ ! -e "$device/driver" ] || say virtio-mem
  exit 0
done
if [ -d /sys/bus/virtio/drivers/virtio_mem ] || modprobe -nq virtio_mem 2>/dev/null; then say virtio-mem; fi
"""

# Arguments: COUNT SECONDS. The first CPU may have no such file, as it cannot go offline.
ONLINE_CORES = f"""{_PRELUDE}{SAYING}{_TURNS}{_WAITING}
wanted=$1 seconds=$2
cd /sys/devices/system/cpu || exit
while keep_turn; do
  found=0 online=0
  for cpu in cpu[0-9]*; do
    found=$((found + 1)) state=1
    [ ! -e "$cpu/online" ] || read -r state <"$cpu/online"
    if [ "$state" = 1 ] || echo 1 >"$cpu/online"; then online=$((online + 1)); fi
  done
  [ $online -lt "$wanted" ] || break
  keep_waiting $online || {{ echo "online $online"; exit {DECLINED}; }}
done
{REPORT_SIZE}"""

# Arguments: BYTES SECONDS RULE_TEXT AT_BOOT. virtio-mem adds no more while 1Gi of it is offline, so
# blocks are brought online as they come.
ONLINE_MEMORY = f"""{_PRELUDE}{SAYING}{_TURNS}{_WAITING}{_BLOCKS}{_POLICY}
seconds=$2
cd /sys/devices/system/memory && read -r block_size <block_size_bytes || exit
wanted=$((($1 + 0x$block_size - 1) / 0x$block_size))
find_policy
while keep_turn; do
  scan_blocks
  [ -n "$offline" ] || [ $found -lt $wanted ] || break
  if [ -n "$offline" ] && [ $policy = none ] && [ -w {RULE.rpartition("/")[0]} ]; then
    printf %s "$4" >{RULE_SCRIPT} && printf %s "$3" >{RULE} || exit
    sync {RULE_SCRIPT} {RULE}
    policy=ours
  fi
  keep_waiting $online || {{ echo "online $((online * 0x$block_size))"; exit {DECLINED}; }}
  online_blocks $((found > wanted ? found : wanted)) && [ $found -ge $wanted ] && break
done
{REPORT_SIZE}"""

# Argument: COUNT, which stay.
OFFLINE_CORES = f"""{_PRELUDE}{_TURNS}
cd /sys/devices/system/cpu || exit
count=0
for cpu in cpu[0-9] cpu[0-9][0-9] cpu[0-9][0-9][0-9] cpu[0-9][0-9][0-9][0-9]; do
  [ -e "$cpu" ] && [ $((count += 1)) -gt "$1" ] || continue
  keep_turn
  echo 0 >"$cpu/online" || exit {DECLINED}
done
"""

# Arguments: BYTES that stay, BYTES that the host gives, SECONDS for each block. The kernel tries to empty a
# block until it gets a signal. Blocks may add up to more than the host gives, or lack a module.
OFFLINE_MEMORY = f"""{_PRELUDE}{_TURNS}{_BLOCKS}
cd /sys/devices/system/memory && read -r block_size <block_size_bytes || exit
scan_blocks
leaving=$((($2 - $1) / 0x$block_size))
for block in $falling; do
  [ $((leaving -= 1)) -ge 0 ] && [ $(((found -= 1) * 0x$block_size)) -ge "$1" ] || exit 0
  keep_turn
  read -r state <"$block/state"
  [ "$state" = offline ] || timeout "$3" sh -c 'echo offline >"$1"' sh "$block/state" || exit {DECLINED}
done
"""
