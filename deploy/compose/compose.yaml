# A service behind Caddy and the gate. Put yours in the place of `service`. See docs/install-images.md.

name: peppermill

x-peppermill: &peppermill
  image: peppermill
  build: { context: ../.., dockerfile: deploy/image/Containerfile }
  environment:
    PEPPERMILL_SITE: /usr/local/share/peppermill/container.json
  volumes:
    - home:/var/lib/peppermill
    - backup:/var/lib/peppermill/backup
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # It makes the home once, and changes nothing afterwards. `docker compose run` gives it other commands.
  admin:
    <<: *peppermill
    entrypoint: [peppermill]
    command: [init]
    network_mode: none

  gate:
    <<: *peppermill
    build: !reset null
    pull_policy: never
    command: [peppermill-gate]
    volumes: ["home:/var/lib/peppermill"]
    depends_on:
      admin: { condition: service_completed_successfully }
    restart: unless-stopped

  # Only Caddy publishes a port, so no request reaches the service without passing the gate.
  caddy:
    image: caddy:2
    environment: { BIND: 0.0.0.0, GATE: "gate:7480", SERVICE: "service:3000" }
    volumes: ["../caddy/Caddyfile:/etc/caddy/Caddyfile:ro"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on: [gate, service]
    restart: unless-stopped

  service:
    image: caddy:2
    command: [caddy, respond, --listen, ":3000", "Hello, {http.request.header.X-Auth-Subject}"]
    restart: unless-stopped

volumes:
  home:
  # It holds the copies of the peppers, and belongs on another device.
  backup:
