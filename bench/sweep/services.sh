# One round of every command that needs the lab's services. It follows SET_UP in approvals.ts.
be() { for manager in worker package; do cp "$1.$manager" "config/request/$manager.assertion"; done; }
account() { kubectl create token -n peppermill "peppermill-$1" > account/token; }
p() { t "$1 $2" "peppermill-$1" $2 "${@:3}" --json; }
N=r$RANDOM$RANDOM

p setup init
p setup password key-gc
p setup "project create" "$N"
p setup "project list"
p setup "binding grant" "$N" user:carol viewer
p setup "binding list" shop
p setup "binding revoke" "$N" user:carol viewer
p setup keyset worker < jwks

account deliver
mkdir -p workers
p deliver issue "worker:$N" --file "workers/$N"
curl -fso out -X POST -H "X-API-Key: $(cat "workers/$N")" "http://$GATE/session"
p deliver rotate "worker:$N" --overlap 0s
p deliver abort "$(field deliveryId)"
p deliver status
p deliver recover
p deliver cleanup

kubectl create namespace "$N" > out
kubectl apply -n "$N" -f "$CHECKOUT/deploy/kubernetes/example-worker/billing.yaml" > out
sed "s/apps/$N/g" "$CHECKOUT/deploy/kubernetes/example-worker/approved.yaml" | kubectl apply -f - > out
be alice
p request "worker issue" shop "worker:shop/$N" --secret "$N/billing-token" --deployment billing --plan "$N"
be bob
p request "worker pending" shop
p request "worker show" shop "$N"
p request "worker approve" shop "$N" --digest "$(field digest)"
p request "worker command" shop "$N"
mv out command.json
account worker-executor
t worker-executor peppermill-worker-executor < command.json

rm -rf packages/src
mkdir -p packages/src
for i in $(seq $((25 * SCALE))); do head -c 100000 /dev/urandom > "packages/src/$i"; done
p package keygen "$N"
jq '{keys: [.]}' out > config/publishers.json
p package pack packages/src --name "$N" --release 1 --publisher "$N"
p package push "packages/$N-1.tar" "$REGISTRY/acme/$N"
mv out lock
p package verify < lock
be alice
p request "package install" shop --plan "$N" < lock
be bob
peppermill-request package approve shop "$N" --digest "$(field digest)" --json > out
account package-executor
t package-executor peppermill-package-executor
kubectl get configmap -n peppermill-packages "package-shop.$N" -o 'jsonpath={.data.active\.json}' > pointer
p package fetch --into "packages/$N" < pointer

p output-retire rotate
KEY=$(field keyId)
peppermill-output-retire rotate > out
p output-retire list
p output-retire key "$KEY"
t output-gc peppermill-output-gc
