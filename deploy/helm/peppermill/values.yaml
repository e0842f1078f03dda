# See docs/install-kubernetes.md. A namespace holds one release, because the names are fixed.

# The stock image. Give each release a tag of its own: a new name is what makes the gates roll.
image: peppermill
imagePullSecrets: []

database:
  # The owner's URL. Give it with --set-file, which keeps it out of the arguments.
  url: ""
  # Or a Secret that holds it, under this key.
  existingSecret: ""
  existingSecretKey: owner.url
  # A private CA for the server's certificate, as PEM.
  ca: ""

# Settings of the site, as in docs/site.md. The chart sets the folders, the addresses to listen on and
# the account, and unless `postgres.hosts` is here takes that from the URL.
site:
  kubernetes:
    name: production
    servers: ["kubernetes.default.svc:443"]
    stageNamespace: peppermill-stages
    packageNamespace: peppermill-packages

# The claims, which outlast the release. An empty class is the cluster's default.
storage:
  home: { size: 1Gi, class: "" } # the keyring and the outbox
  backup: { size: 1Gi, class: "" } # the keyring's backup and the journal of endings
  connections: { size: 1Gi, class: "" } # the roles' connection files

gate: { replicas: 2 }

# How long a gate or a manager serves on after its Pod is deleted, until no proxy sends it requests.
drainSeconds: 10

resources:
  gate: { requests: { cpu: 50m, memory: 112Mi }, limits: { memory: 256Mi } }
  manager: { requests: { cpu: 50m, memory: 160Mi }, limits: { memory: 320Mi } }
  job: { requests: { cpu: 50m, memory: 112Mi }, limits: { memory: 512Mi } }

workerManager: { enabled: false, replicas: 2 }
packageManager: { enabled: false, replicas: 2 }
deliver: { enabled: false }
# An executor's Pod can reach only DNS, and what these rules of a NetworkPolicy add.
workerExecutor: { enabled: false, egress: [] }
packageExecutor: { enabled: false, egress: [] }
clusterGc: { enabled: false }
outputGc: { enabled: false }

# Only for `deno task docs`: renders the Kustomize bases, whose home is on your own machine.
kustomize: false
