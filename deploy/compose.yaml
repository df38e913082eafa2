# OptMatch on PostgreSQL, SeaweedFS and Dask; see docs/cluster.md.
# Dagster's and MLflow's pages have no authentication, so ports are published on loopback only.
name: optmatch

x-storage-variables: &storage-variables
  AWS_ENDPOINT_URL: http://seaweedfs:8333
  AWS_ACCESS_KEY_ID: optmatch
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in the environment or in deploy/.env}
  AWS_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-registry-variables: &registry-variables
  <<: *storage-variables
  OPTMATCH_STORAGE_URI: s3://optmatch
  MLFLOW_TRACKING_URI: postgresql+psycopg2://optmatch@postgres/mlflow
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in the environment or in deploy/.env}

x-optmatch: &optmatch
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

x-driver: &driver
  <<: *optmatch
  environment:
    <<: *registry-variables
    DAGSTER_HOME: /data/dagster
    DAGSTER_POSTGRES_URL: postgresql+psycopg2://optmatch@postgres/dagster
    OPTMATCH_DASK_SCHEDULER: tcp://scheduler:8786
  volumes:
    - driver:/data # holds the games' locks, so every process that writes must mount it
    - ./dagster.yaml:/data/dagster/dagster.yaml:ro
    - ./games:/data/games:ro
    - ./logs:/logs:ro
  depends_on: &storage-is-ready
    bucket:
      condition: service_completed_successfully
    mlflow: # creates MLflow's tables
      condition: service_healthy

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: optmatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in the environment or in deploy/.env}
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username optmatch
      interval: 5s
      start_period: 60s

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: server -s3 -master.telemetry=false -ip=seaweedfs -ip.bind=0.0.0.0
    environment: *storage-variables # the access key becomes the administrator's
    volumes:
      - seaweedfs:/data

  bucket:
    <<: *optmatch
    restart: "no"
    command:
      - sh
      - -c
      - >-
        for attempt in $$(seq 20); do
        python -c "import s3fs; s3fs.S3FileSystem().makedirs('optmatch', exist_ok=True)" && exit;
        sleep 3; done; exit 1
    environment: *storage-variables
    depends_on: [seaweedfs]

  mlflow:
    <<: *optmatch
    command: mlflow server --host 0.0.0.0 --port 5000 --workers 1 --no-serve-artifacts
    environment:
      <<: *registry-variables
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://optmatch@postgres/mlflow
      MLFLOW_DEFAULT_ARTIFACT_ROOT: s3://optmatch/artifacts
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      test: python -c "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"
      interval: 5s
      start_period: 120s
    depends_on:
      postgres:
        condition: service_healthy

  scheduler:
    <<: *optmatch
    command: dask scheduler --host scheduler --port 8786 --no-dashboard

  worker:
    <<: *optmatch
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard
    environment: *storage-variables
    deploy:
      replicas: 2
    depends_on: [scheduler]

  daemon:
    <<: *driver
    command: dagster-daemon run --module-name optmatch_pipelines.code_location

  webserver:
    <<: *driver
    command: dagster-webserver --module-name optmatch_pipelines.code_location --host 0.0.0.0 --port 3000
    ports: ["127.0.0.1:3000:3000"]

  serve:
    <<: *optmatch
    command: optmatch serve --host 0.0.0.0 --port 8000 --game ${OPTMATCH_GAME:-default}
    environment:
      <<: *registry-variables
      OPTMATCH_TOKEN: ${OPTMATCH_TOKEN:?set it in the environment or in deploy/.env}
    volumes:
      - ./games:/data/games:ro
    ports: ["127.0.0.1:8000:8000"]
    depends_on: *storage-is-ready

configs:
  databases:
    content: CREATE DATABASE mlflow; CREATE DATABASE dagster;

volumes:
  driver:
  postgres:
  seaweedfs:
