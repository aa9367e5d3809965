# Postgres, a head and workers on one machine. docs/clusters.md shows how to make the three secrets. Then:
#
#   docker compose -f cluster/compose.yaml up --build
name: rayflow

x-node: &node
  build: {context: .., dockerfile: cluster/Dockerfile}
  env_file: ray.env
  shm_size: 2gb
  restart: unless-stopped

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: rayflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: [database:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rayflow]
      interval: 2s
      retries: 30

  head:
    <<: *node
    command: [rayflow-head]
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random text}
      RAYFLOW_DATABASE_URL: postgresql://rayflow:${POSTGRES_PASSWORD:?}@postgres/rayflow
      RAYFLOW_FERNET_KEY: ${RAYFLOW_FERNET_KEY:?set it to a Fernet key}
      RAYFLOW_ADMIN_PASSWORD: ${RAYFLOW_ADMIN_PASSWORD:-}
      RAYFLOW_DAGS_FOLDER: /dags
      RAYFLOW_WEB_HOST: 0.0.0.0
    volumes: ["${DAGS:-../dags}:/dags:ro"]
    # Ray takes the address that has the default route for its own, and the internal network has none.
    networks: [default, database]
    ports: ["127.0.0.1:8080:8080"]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, rayflow, status]
      interval: 10s
      start_period: 120s

  worker:
    <<: *node
    command: [ray, start, "--address=head:6379", '--resources={"queue:etl": 1}', --block]
    depends_on:
      head: {condition: service_healthy}
    environment:
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?}
    deploy: {replicas: 2}

networks:
  database: {internal: true}

volumes:
  database:
