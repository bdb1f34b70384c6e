# One bot on SQLite. From the top of the checkout, with the settings in .env:
#
#   docker compose -f deploy/compose.yaml up --detach --build
#   docker compose -f deploy/compose.yaml exec bot threadcrew doctor
name: threadcrew

services:
  bot:
    build: ..
    env_file: ../.env
    environment:
      THREADCREW_DATA_DIR: /data # A folder named in .env would lie outside the volume.
    volumes:
      - data:/data
      # - ./teams:/data/teams:ro
      # - ./mcp.toml:/data/mcp.toml:ro
      # - ./databases.toml:/data/databases.toml:ro
    init: true
    restart: unless-stopped
    stop_grace_period: 35s # Longer than THREADCREW_DRAIN_SECONDS.
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
