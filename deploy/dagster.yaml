# The Dagster instance of a cluster deployment. DAGSTER_HOME names this file's directory.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

concurrency:
  runs:
    max_concurrent_runs: 4  # across all games; the lock allows one run per game

telemetry:
  enabled: false
