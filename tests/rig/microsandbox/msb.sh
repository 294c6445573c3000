# The front of the scripted msb. Most calls only look, and are answered here, with no Python to start.
call=$*
printf '%s\n' "${call%% -- *}" >>"$MSB_HOME/calls"
if [ "$MSB_BACKEND" != local ]; then
  echo "error: the saved profile selects the cloud backend" >&2
  exit 1
fi
case $1 in
  ps | inspect) [ ! -f "$MSB_HOME/sandboxes/$2/$1.json" ] || exec cat "$MSB_HOME/sandboxes/$2/$1.json" ;;
esac
exec "$python" -SEc 'import sys; sys.path.append(sys.argv.pop(1)); import scripted_msb' "$rig" "$@"
