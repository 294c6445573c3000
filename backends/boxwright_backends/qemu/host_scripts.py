"""What runs on the host: POSIX sh for Linux and macOS. Values arrive as arguments; lines are KEY VALUE."""

# Arguments: the pieces of a path, between which anything may stand.
FIND = """
pattern='"$1"' count=1
while [ $((count += 1)) -le $# ]; do pattern="$pattern*\\"\\${$count}\\""; done
eval "set -- $pattern"
for path; do [ ! -e "$path" ] || printf '%s\\n' "$path"; done
"""

# Arguments: DISK SIZE_FILE QMP_SOCKET PID_FILE SAVED_MEMORY AGENT_SOCKET, and then for each template of more
# disks, what comes before a disk's name and what comes after. Every look at a VM runs this, so it starts
# few programs. A process is given as ps would: its state has an l while it has threads.
READ_VM = r"""
export LC_ALL=C
[ -e "$1" ] || exit 0
set -e
if [ -e /proc/self/stat ]; then
  option=-c made='%i %W' changed=%Y
  describe() {
    read -r stat <"/proc/$1/stat" || return 0
    name=${stat#*(} && name=${name%)*}
    arguments=$(tr '\0\n' '  ' <"/proc/$1/cmdline") || :
    set -- "$1" ${stat##*) }
    [ "${19}" = 1 ] && state=$2 || state=$2l
    printf 'process %s %s %s\n' "$1" "$state" "${arguments:-[$name]}"
  }
else
  option=-f made='%i %B' changed=%m
  describe() { printf 'process %s %s\n' "$1" "$(ps -ww -o stat= -o args= -p "$1" | tr '\n' ' ')"; }
fi
space() { figures=$(df -Pk "$2") || :; printf '%s %s\n' "$1" "${figures#*
}"; }
disk=$(stat -L $option "$made" "$1")
echo "disk $disk"
[ ! -f "$1" ] || echo "regular"
space space "$1"
pid=
{ read -r pid <"$4" || :; [ "$pid" -gt 0 ] && describe "$pid"; } 2>/dev/null || :
if [ -e "$3" ] && socket=$(stat -L $option "$changed" "$3" 2>/dev/null); then echo "socket $socket"; fi
[ ! -e "$5" ] || echo "saved"
[ ! -f "$2" ] || [ ! -r "$2" ] || echo "size" $(base64 <"$2")
[ ! -e "$6" ] || echo "agent"
shift 6
template=0
while [ $# -gt 0 ]; do
  for path in "$1"*"$2"; do
    name=${path#"$1"} && name=${name%"$2"}
    case $name in '' | [_-]* | *[!A-Za-z0-9_-]*) continue ;; esac
    [ -e "$path" ] || continue
    space "more/$template/$name" "$path"
    [ ! -f "$path" ] || echo "regular/$template/$name"
  done
  template=$((template + 1))
  shift 2
done
"""

# Argument: FILE
READ_FILE = 'base64 <"$1"'

# Arguments: PID_FILE... Each line is a file's place among them, its process, and that one's CPU seconds.
READ_CPU = """
export LC_ALL=C
echo "now $(date +%s)"
ticks=$(getconf CLK_TCK) place=0
for file; do
  place=$((place + 1)) pid=
  { read -r pid <"$file"; [ "$pid" -gt 0 ]; } 2>/dev/null || continue
  if [ ! -d /proc/self ]; then
    ps -o time= -o ucomm= -p "$pid" | awk -v key="$place $pid" '$2 ~ /qemu/ {
      for (i = 1; i <= split($1, fields, ":"); i++) seconds = seconds * 60 + fields[i]
      print key, int(seconds * 100) "/100"
    }'
  elif read -r stat 2>/dev/null <"/proc/$pid/stat"; then
    set -- ${stat##*) }
    [ "$1" = Z ] || echo "$place $pid $((${12} + ${13}))/$ticks"
  fi
done
"""

# Arguments: SIZE_FILE START_PROGRAM IMAGE...
CHECK_ACCESS = """
file=$(readlink -f "$1") && [ -w "$file" ] && [ -w "${file%/*}/" ] && echo "size"
program=$(command -v "$2") && [ -f "$program" ] && [ -x "$program" ] && echo "start"
shift 2
place=0
for image; do
  [ ! -w "$image" ] || echo "image/$place"
  place=$((place + 1))
done
"""

# Argument: FILE. Its new content is the input, in Base64. A reader sees the old or the new, never half,
# unless a new file would have another owner or lose a hard link: then the old one is written over.
REPLACE = """
set -e
file=$1
[ ! -L "$1" ] || file=$(readlink -f "$1")
new=$(mktemp "$file.XXXXXX")
trap 'rm -f "$new"' EXIT
cp -a "$file" "$new"
base64 --decode >"$new"
[ -e /proc/self/stat ] && option=-c links_and_owner=%h:%u:%g || option=-f links_and_owner=%l:%u:%g
set -- $(stat $option $links_and_owner "$file" "$new")
if [ "$1" = "$2" ]; then
  mv -f "$new" "$file"
  trap - EXIT
else
  cat "$new" >"$file"
fi
"""
