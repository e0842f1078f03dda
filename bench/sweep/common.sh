# `t NAME COMMAND…` runs a command, leaves its output in `out`, and appends its cost to `costs`.
t() {
  local name=$1 start=$EPOCHREALTIME
  shift
  /usr/bin/time -o peak -f %M "$@" > out || [ "$name" = status ]
  printf '%s\t%s\t%s\t%s\n' "$name" "$start" "$EPOCHREALTIME" "$(tail -1 peak)" >> costs
}
field() { jq -r ".$1" out; }
