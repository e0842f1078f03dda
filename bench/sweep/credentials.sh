# One round of every command that the edge and a cluster share. $ADMIN and $GC name the executables.
a() { t "$1" "$ADMIN" $1 "${@:2}" --json; }
as() { t "$1 $2" "$ADMIN" $1 "${@:3}" --json; }
DEEP=$(cat deep)

$ADMIN key list --json > out
SPENT=$(field 'keys | map(select(.state == "retired"))[0].keyId')
BUSY=$(field 'keys | map(select(.state == "retired"))[3].keyId')
t "gc key --dry-run" "$GC" key "$SPENT" --dry-run
t "gc key" "$GC" key "$SPENT"
t "gc acknowledgements" "$GC" acknowledgements --limit 20
a "key stage"
t "gc discard" "$GC" discard "$(field keyId)"
if ((ROUND % 2)); then a "key rotate"; else $ADMIN key stage > out; a "key activate"; fi
a "key list"
a "key references" "$BUSY"
rm "keyring/$BUSY.pepper"
a "key restore"
a init
a status
a "clock confirm"

a "credential issue" --subject api_app:big
ID=$(field credentialId)
field token > token
a "credential verify" < token
a "credential inspect" < token
a "credential rotate" "$DEEP"
a "credential show" "$DEEP"
a "credential list"
as "credential list" --subject --subject api_app:big
as "credential list" --key --key "$BUSY"
as "credential list" --state --state revoked
as "credential list" --expiring --expiring 30d
as "credential list" --unused-for --unused-for 30d
as "credential list" --all --all
seq 1000 | sed 's/.*/{"subject":"mcp_client:bulk"}/' > input
as "credential issue" "--batch of 1,000" --batch < input
as "credential revoke" "--subject, of 1,000" --subject mcp_client:bulk
seq 1000 | sed "s/.*/user:&,sk_round${ROUND}_of_the_sweep_&/; 1i subject,key" > input
as "import keys" "of 1,000" < input

a "identity register" "user:round$ROUND"
a "identity disable" api_app:big
a "identity enable" api_app:big
a "identity list"
as "identity list" --state --state disabled

a "rollover start" "$ID"
a "rollover abort" "$(field rolloverId)"
$ADMIN rollover start "$ID" --json > out
ROLLOVER=$(field rolloverId)
a "rollover ack" "$ROLLOVER" --digest "$(field digest)"
a "rollover show" "$ROLLOVER"
a "rollover complete" "$ROLLOVER"
a "credential revoke" "$(field credentialId)"
as "rollover start" "--key, 10" --key "$BUSY" --limit 10
as "rollover complete" --due --due
a "rollover resume"
a "rollover list"

a "audit list"
as "audit list" --credential --credential "$DEEP" --reverse
as "audit list" --key --key "$BUSY" --action key.restore
as "audit list" --all --all
