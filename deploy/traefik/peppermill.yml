# A dynamic configuration for the file provider. The service is on 3000.

http:
  middlewares:
    peppermill:
      forwardAuth:
        # To require scopes: /auth?scope=read&scope=write
        address: http://127.0.0.1:7480/auth
        authRequestHeaders: [Authorization, X-API-Key]
        # Strips every such header that the client sent, then copies the gate's.
        authResponseHeadersRegex: "(?i)^X[-_]Auth[-_]"

  routers:
    service:
      rule: PathPrefix(`/`)
      middlewares: [peppermill]
      service: service

  services:
    service:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
