# The production shape of Veilpress. Fill in .env from .env.example first; docs/deployment.md has the rest.
name: veilpress

x-settings: &settings
  AIRFLOW__CORE__EXECUTOR: LocalExecutor
  AIRFLOW__CORE__PARALLELISM: "4"
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?see .env.example}
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_API_SECRET:?see .env.example}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?see .env.example}
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${AIRFLOW_DB_PASSWORD:?see .env.example}@airflow-db:5432/airflow
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC: postgresql+psycopg_async://airflow:${AIRFLOW_DB_PASSWORD:?}@airflow-db:5432/airflow
  AIRFLOW__VEILPRESS__NOTIFIERS: ${VEILPRESS_NOTIFIERS:-[]}
  AIRFLOW__VEILPRESS__REPORT_READERS: ${VEILPRESS_REPORT_READERS:-}
  AIRFLOW__VEILPRESS__SITE_URL: ${VEILPRESS_SITE_URL:-http://127.0.0.1:8333/veilpress-public}
  AWS_EC2_METADATA_DISABLED: "true"
  VEILPRESS_SPECS: /opt/airflow/include/specs
  VEILPRESS_CONNECTIONS: ledger,private,restricted,public

# Only what signs has the key: the page and the DAG processor never do.
x-signing: &signing
  VEILPRESS_CONNECTIONS: ledger,private,restricted,public,signing_key
  AIRFLOW_CONN_VEILPRESS_SIGNING_KEY: '{"conn_type": "generic", "password": "${VEILPRESS_SIGNING_KEY:?see .env.example}"}'

x-airflow: &airflow
  build: {context: ., args: {EXTRA_PACKAGES: "${VEILPRESS_EXTRA_PACKAGES:-}"}}
  environment: *settings
  volumes:
    - ${VEILPRESS_SPECS_FOLDER:-./include/specs}:/opt/airflow/include/specs:ro
    - logs:/opt/airflow/logs
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}

x-patience: &patience {interval: 30s, timeout: 30s, retries: 5, start_period: 60s}

x-postgres: &postgres
  image: postgres:15.18-bookworm
  restart: unless-stopped
  healthcheck: {test: [CMD-SHELL, 'pg_isready --host 127.0.0.1 --username "$$POSTGRES_USER"'], interval: 5s, retries: 20}

services:
  airflow-db:
    <<: *postgres
    environment: {POSTGRES_USER: airflow, POSTGRES_PASSWORD: "${AIRFLOW_DB_PASSWORD:?}"}
    volumes: ["airflow-db:/var/lib/postgresql/data"]

  # A server of its own, so that resetting or restoring Airflow never touches the budget.
  ledger-db:
    <<: *postgres
    environment: {POSTGRES_USER: ledger, POSTGRES_PASSWORD: "${LEDGER_DB_PASSWORD:?see .env.example}"}
    volumes: ["ledger-db:/var/lib/postgresql/data"]

  # Only S3's own port asks for credentials, and its gRPC port opens wherever that one does. So the container has no
  # network, and S3 leaves it through a socket file.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    network_mode: none
    command:
      - server
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      # Volumes take space as they fill. A bucket asks for seven, and -volume.max=0 ties them to the free disk.
      - -volume.max=1000
      - -master.volumeSizeLimitMB=1024
      - -master.volumePreallocate=false
      # Deleted rows leave the disk at the next vacuum, and do not wait until 30% of their volume is garbage.
      - -master.garbageThreshold=1e-9
      - -s3
      - -s3.config=/s3-identities
      - -s3.localSocket=/tmp/s3.sock
      - -s3.port.iceberg=0
    configs: [s3-identities]
    # A new volume takes the mode of the folder that it covers, and the image's own user may write to /tmp.
    volumes: ["s3:/data", "s3-socket:/tmp"]
    restart: unless-stopped
    healthcheck: &s3-answers
      {test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"], interval: 5s, retries: 20}

  s3:
    image: alpine/socat:1.8.0.3
    command: ["TCP-LISTEN:8333,fork,reuseaddr,nodelay,backlog=128", "UNIX-CONNECT:/socket/s3.sock"]
    volumes: ["s3-socket:/socket"]
    ports: ["127.0.0.1:8333:8333"]
    restart: unless-stopped
    healthcheck: *s3-answers
    depends_on:
      seaweedfs: {condition: service_healthy}

  init:
    <<: *airflow
    environment:
      <<: [*signing, *settings]
      ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?see .env.example}
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?see .env.example}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see .env.example}
    configs: [connections.yaml]
    command:
      - bash
      - -euc
      - |
        airflow db migrate
        airflow users create --username admin --role Admin --password "$$ADMIN_PASSWORD" \
          --firstname Airflow --lastname Admin --email admin@example.org
        airflow connections import --overwrite /connections.yaml
        python - <<'END'
        import boto3
        s3 = boto3.client("s3", region_name="us-east-1")
        there = {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}
        for name in {"veilpress-private", "veilpress-restricted", "veilpress-public"} - there:
            s3.create_bucket(Bucket=name)
        END
        veilpress init
    restart: "no"
    depends_on:
      airflow-db: {condition: service_healthy}
      ledger-db: {condition: service_healthy}
      s3: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: api-server
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: {<<: *patience, test: [CMD, curl, --fail, "http://127.0.0.1:8080/api/v2/monitor/health"]}

  scheduler:
    <<: *airflow
    command: scheduler --skip-serve-logs
    environment:
      <<: [*signing, *settings]
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]}

  dag-processor:
    <<: *airflow
    command: dag-processor
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]}

configs:
  s3-identities:
    content: |
      {"identities": [
        {"name": "veilpress", "actions": ["Admin"],
         "credentials": [{"accessKey": "${S3_ACCESS_KEY:?}", "secretKey": "${S3_SECRET_KEY:?}"}]},
        {"name": "anonymous", "actions": ["Read:veilpress-public"]}
      ]}
  connections.yaml:
    content: |
      veilpress_ledger: postgres://ledger:${LEDGER_DB_PASSWORD:?}@ledger-db:5432/ledger
      veilpress_private: &bucket
        conn_type: aws
        login: "${S3_ACCESS_KEY:?}"
        password: "${S3_SECRET_KEY:?}"
        extra_dejson: {url: "s3://veilpress-private", endpoint_url: "http://s3:8333", region_name: us-east-1}
      veilpress_restricted:
        <<: *bucket
        extra_dejson: {url: "s3://veilpress-restricted", endpoint_url: "http://s3:8333", region_name: us-east-1}
      veilpress_public:
        <<: *bucket
        extra_dejson: {url: "s3://veilpress-public", endpoint_url: "http://s3:8333", region_name: us-east-1}

volumes:
  airflow-db:
  ledger-db:
  s3:
  s3-socket:
  logs:
