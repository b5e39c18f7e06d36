# SLUICE_TOKEN=... DATA=/path/to/tables docker compose -f deploy/compose.yaml up gpu   (or: cpu)
x-sluice: &sluice
  image: sluice
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ports: ["127.0.0.1:8080:8080"]
  environment:
    SLUICE_TOKEN: ${SLUICE_TOKEN:?Set a token, such as the output of openssl rand -hex 32}
  volumes:
    - ${DATA:-../api/examples/data}:/data:ro
    - store:/store

services:
  gpu:
    <<: *sluice
    profiles: [gpu]
    command: [--backend, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  cpu:
    <<: *sluice
    profiles: [cpu]
    command: [--backend, cpu]

volumes:
  store:
