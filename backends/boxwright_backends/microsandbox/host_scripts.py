"""What runs on the host: POSIX sh for Linux and macOS. Values arrive as arguments.

A script with several answers ends each but the last with a form feed, which JSON never holds.
"""

from boxwright_backends.shell.description import DESCRIBE_HOST

SEPARATOR = "\f"
NO_ANSWER = 75

# Arguments: PROGRAM HOME ENVIRONMENT_FILE, before each script's own.
PRELUDE = """
complain() { printf '%s\\n' "$1" >&2; exit 1; }
if [ -n "$3" ]; then
  # A shell's complaint about a line would quote the secret in it.
  # The trial stands alone, since set -e does nothing before an &&.
  (set -e; . "$3") >/dev/null 2>&1
  [ $? = 0 ] && set -a && . "$3" >/dev/null 2>&1 ||
    complain "$3 is missing or is not a list of assignments. Correct spec.microsandbox.environmentFile"
  set +a
fi
program=$1
export MSB_HOME="${2:-$HOME/.microsandbox}" MSB_BACKEND=local NO_COLOR=1
shift 3
command -v "$program" >/dev/null ||
  complain "$program is not installed, or not on PATH. Give its path in spec.microsandbox.program"
# msb would make an empty one, and find no sandboxes in it.
[ -d "$MSB_HOME" ] || complain "$MSB_HOME is missing. Give the sandboxes' MSB_HOME in spec.microsandbox.home"
"""

RUN = 'exec "$program" "$@"'

SURVEY = f"""{DESCRIBE_HOST}
printf '\\f'; LC_ALL=C df -Pk "$MSB_HOME/"
printf '\\f'; "$program" ls --format json
printf '\\f'; "$program" ps --all --format json
"""

# Argument: NAME. `inspect` would wait for a boot to end. The sandbox can write to its runtime folder.
LOOK = """
row=$("$program" ps "$1" --format json) || exit
case $row in *'"status": "Starting"'*) printf '\\f'; exec "$program" ls --format json ;; esac
mark=$MSB_HOME/sandboxes/$1/runtime/runtime-boot-id
[ ! -f "$mark" ] || [ -h "$mark" ] || head -c 64 "$mark" | tr -cd 'a-z0-9_'
printf '\\f'; exec "$program" inspect "$1" --format json
"""

# Arguments: NAME SCRIPT. `exec` alone would boot a stopped sandbox.
INSIDE = f"""
"$program" ping "$1" >/dev/null || exit {NO_ANSWER}
exec "$program" exec "$1" --no-tty --no-stdin --timeout 10s -- sh -c "$2"
"""

# Arguments: VARIABLE... Names those that are not set, and then says what keeps msb from booting anything.
CHECK_START = """
for variable; do printenv "$variable" >/dev/null || printf '%s\\n' "$variable"; done
printf '\\f'
findings=$("$program" doctor 2>&1) || printf '%s\\n' "$findings" | sed -n 's/^error: //p'
"""
