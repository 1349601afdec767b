# Each role apart, on one machine, with one Cassandra and one Redis. docs/operating.md says how to start it.
name: homefeed

x-settings: &settings
  HOMEFEED_STORE_URL: cql://store/homefeed
  HOMEFEED_REDIS_URL: redis://redis:6379
  HOMEFEED_METRICS_PORT: "9464"

x-homefeed: &homefeed
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: *settings
  # Models and the event log. On several machines, set HOMEFEED_BLOB_URL instead.
  volumes: [data:/data]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  server:
    <<: *homefeed
    command: [serve, --role, server]
    environment:
      <<: *settings
      HOMEFEED_RANKER_ADDRESS: ranker:50051
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/healthz')"]
      start_period: 60s

  worker:
    <<: *homefeed
    command: [worker]

  ranker:
    <<: *homefeed
    command: [serve, --role, ranker]

  setup:
    <<: *homefeed
    command: [store, setup]
    restart: "no"
    depends_on:
      store: {condition: service_healthy}

  store:
    image: cassandra:5.0
    environment: {MAX_HEAP_SIZE: 1G, HEAP_NEWSIZE: 256M}
    volumes: [store:/var/lib/cassandra]
    restart: unless-stopped
    healthcheck:
      test: [CMD, cqlsh, -e, "SELECT release_version FROM system.local"]
      interval: 10s
      start_period: 180s

  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory, 1gb, --maxmemory-policy, volatile-lru]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
    secrets: [metrics_key]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

secrets:
  metrics_key: {environment: METRICS_KEY}

volumes:
  data:
  store:
