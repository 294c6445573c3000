"""What a Linux or macOS host says of itself: POSIX sh, whose lines are KEY VALUE."""

DESCRIBE_HOST = """
set -e
echo "name $(uname -n)"
echo "cores $(getconf _NPROCESSORS_ONLN)"
if [ "$(uname)" = Darwin ]; then
  echo "memory $(sysctl -n hw.memsize)"
  echo "id $(ioreg -rd1 -c IOPlatformExpertDevice | awk -F'"' '/IOPlatformUUID/ {print $4}')"
else
  echo "memory $(($(awk '/^MemTotal:/ {print $2}' /proc/meminfo) * 1024))"
  echo "id $(cat /etc/machine-id 2>/dev/null)"
fi
"""


def by_key(output: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition(" ") for line in output.splitlines())}
