# Three replicas on Postgres. From the top of the checkout, with the settings and a POSTGRES_PASSWORD in .env:
#
#   docker compose --env-file .env -f deploy/compose.postgres.yaml up --detach --build
#   docker compose --env-file .env -f deploy/compose.postgres.yaml exec bot threadcrew doctor
name: threadcrew-replicas

services:
  bot:
    extends: { file: compose.yaml, service: bot }
    deploy:
      replicas: 3
    environment:
      THREADCREW_DATABASE_URL: postgresql://threadcrew@postgres/threadcrew
      # Apart from the address, where some characters would need escaping.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?add it to .env, and pass --env-file .env}
    # Each replica has a /data of its own, which holds only caches.
    volumes: !override
      - /data
      # - ./teams:/data/teams:ro
      # - ./mcp.toml:/data/mcp.toml:ro
      # - ./databases.toml:/data/databases.toml:ro
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: threadcrew
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=threadcrew]
      interval: 5s
      retries: 20
    restart: unless-stopped

volumes:
  database:
