# Issue, verify, rotate and roll over, beside a gate on port 7480. It needs only BusyBox.
field() { sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"; }
status() {
  busybox wget -S -O /dev/null --header "X-API-Key: $1" http://127.0.0.1:7480/auth 2>&1 |
    sed -n 's/^ *HTTP\/1.1 \([0-9]*\).*/\1/p'
}
for _ in $(seq 600); do [ -n "$(status x)" ] && break; sleep 0.1; done

issued=$(peppermill credential issue --subject user:alice --json)
old=$(echo "$issued" | field token)
echo "issued $(status "$old")"
peppermill key rotate >/dev/null
echo "rotated $(status "$old")"
started=$(peppermill rollover start "$(echo "$issued" | field credentialId)" --json)
new=$(cat "$(echo "$started" | field path)")
echo "$new" | peppermill rollover ack "$(echo "$started" | field rolloverId)" --json >/dev/null
peppermill rollover complete "$(echo "$started" | field rolloverId)" >/dev/null
echo "rolled over $(status "$old") $(status "$new")"
