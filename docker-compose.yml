# The cluster deployment. docs/deployment.md says how to write the .env file that it needs.
# Nothing here can run a team's container: that takes a worker on the host.
name: survarena

x-survarena: &survarena
  image: localhost/survarena
  user: ${SURVARENA_USER:?set it in .env}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  volumes:
    - ${SURVARENA_HOME:?set it in .env}:/data:z
    - /tmp
  environment:
    SURVARENA_DATABASE_URL: postgresql://survarena:${POSTGRES_PASSWORD:?set it in .env}@postgres/survarena
    SURVARENA_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
    # Passed on where they are set.
    SURVARENA_STORAGE_URL:
    SURVARENA_METRICS_TOKEN:
    SURVARENA_PUBLIC_URL:
    SURVARENA_SIGN_UP:
    SURVARENA_SMTP_URL:
    SURVARENA_MAIL_FROM:
    SURVARENA_OIDC_ISSUER:
    SURVARENA_OIDC_CLIENT_ID:
    SURVARENA_OIDC_CLIENT_SECRET:
    SURVARENA_OIDC_NAME:
    SURVARENA_REQUESTS_PER_MINUTE:
    SURVARENA_UPLOADS_PER_MINUTE:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
    FORWARDED_ALLOW_IPS:

services:
  server:
    <<: *survarena
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
        EXTRAS: ${EXTRAS:-cluster}
    command: [survarena, serve, --host, 0.0.0.0, --no-workers]
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *survarena
    pull_policy: never
    command: [survarena, worker, --queues, "scoring,models"]
    depends_on:
      server: {condition: service_healthy}

  gpu-worker:
    <<: *survarena
    profiles: [gpu]
    image: localhost/survarena-gpu
    build:
      context: .
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.12-slim}
        EXTRAS: all
    command: [survarena, worker, --queues, gpu]
    depends_on:
      server: {condition: service_healthy}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      POSTGRES_USER: survarena
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [database:/var/lib/postgresql/data]
    ports: ["127.0.0.1:5432:5432"]  # for the worker on the host
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, survarena]
      interval: 5s
      start_period: 60s

  redis:
    image: ${REDIS_IMAGE:-redis:7}
    restart: unless-stopped
    # It holds only wake-up calls, so it saves nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    ports: ["127.0.0.1:6379:6379"]

volumes:
  database:
