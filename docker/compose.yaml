# All services on one machine. docs/docker.md lists the variables.
name: livetee

x-service: &service
  restart: unless-stopped
  init: true
x-pipeline: &pipeline
  <<: *service
  image: livetee-worker
  pull_policy: never
  platform: linux/amd64
x-workspace: &workspace
  type: bind
  source: ${LIVETEE_WORKSPACE:?set it to the absolute path of a directory}
  target: /work
  bind: {create_host_path: false} # it would belong to root
x-owner: &owner ${LIVETEE_USER:-1000:1000}
x-password: &password ${POSTGRES_PASSWORD:?choose a password}
x-healthcheck-timing: &healthcheck-timing {interval: 10s, timeout: 10s, retries: 6, start_period: 120s}
x-fetch: &fetch "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"

services:
  postgres:
    <<: *service
    image: postgres:17
    environment: {POSTGRES_USER: livetee, POSTGRES_DB: prefect, POSTGRES_PASSWORD: *password}
    configs: [{source: databases, target: /docker-entrypoint-initdb.d/databases.sql}]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, livetee]

  prefect:
    <<: *pipeline
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PGPASSWORD: *password
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://livetee@postgres:5432/prefect
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: "1"
    ports: ["127.0.0.1:4200:4200"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:4200/api/ready"]

  mlflow:
    <<: *pipeline
    command: [mlflow, server, --host, 0.0.0.0, --port, "5000", --workers, "1"]
    environment:
      PGPASSWORD: *password
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://livetee@postgres:5432/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: /home/livetee/artifacts
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:5000,127.0.0.1:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
    volumes: ["artifacts:/home/livetee/artifacts"]
    ports: ["127.0.0.1:5000:5000"]
    depends_on: {postgres: {condition: service_healthy}}
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:5000/health"]

  workspace: # initializes the directory if it is not a workspace
    <<: *pipeline
    restart: "no"
    user: *owner
    command: [livetee, init, /work]
    volumes: [*workspace]

  worker:
    <<: *pipeline
    build: # the image of every service that has the pipeline
      context: ..
      dockerfile: docker/Dockerfile
      target: worker
      args: {TORCH: "${LIVETEE_TORCH:-cpu}"}
    hostname: livetee-worker # the deployments are named for it
    user: *owner
    command: [livetee, schedule]
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      MLFLOW_TRACKING_URI: http://mlflow:5000
      LIVETEE_WEBHOOK: ${LIVETEE_WEBHOOK:-}
      # For the DVC remote. Each is passed on only if it is set.
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL:
    volumes: [*workspace, "downloads:/home/livetee/.cache"]
    depends_on:
      prefect: {condition: service_healthy}
      mlflow: {condition: service_healthy}
      workspace: {condition: service_completed_successfully}
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, sh, -c, "find .livetee/heartbeat -mmin -2 | grep -q ."]

  app:
    <<: *service
    image: livetee
    pull_policy: never
    build: {context: .., dockerfile: docker/Dockerfile, target: serve}
    user: *owner
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      LIVETEE_TOKEN: ${LIVETEE_TOKEN:?choose 16 or more letters and digits}
    volumes: [*workspace]
    ports: ["127.0.0.1:8000:8000"]
    depends_on: {workspace: {condition: service_completed_successfully}}
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:8000/readyz"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    secrets: [token]
    volumes:
      - ../monitoring/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/livetee.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ../monitoring/grafana:/etc/grafana/provisioning:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on: {prometheus: {condition: service_healthy}}
    healthcheck:
      <<: *healthcheck-timing
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

configs:
  databases: {content: "CREATE DATABASE mlflow;"}
secrets:
  token: {environment: LIVETEE_TOKEN}
volumes: {artifacts: {}, downloads: {}, grafana: {}, postgres: {}, prometheus: {}}
