# Kafka, Redis, a worker and sample traffic, for trying feedrank on one machine. See docs/docker.md.
name: feedrank

x-settings: &settings
  FEEDRANK_BROKERS: kafka:19092
  FEEDRANK_REDIS_URL: redis://redis:6379/0

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # Containers use INTERNAL. Programs on the host use HOST.
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  redis:
    image: redis:7
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  load:
    build: {context: ., target: worker}
    command: load --items /src/feedrank/sample/items.jsonl.gz --events /src/feedrank/sample/events.jsonl.gz
    environment: *settings
    depends_on:
      redis: {condition: service_healthy}

  worker:
    build: {context: ., target: worker}
    command: worker --create-topics --rules /rules/${RULES:-default.yaml}
    environment: *settings
    volumes: ["./rules:/rules:ro"]
    restart: on-failure
    depends_on:
      kafka: {condition: service_healthy}
      load: {condition: service_completed_successfully}

  traffic:
    build: {context: ., target: client}
    command: /src/feedrank/sample/requests.jsonl.gz --pause 1
    environment: *settings
    # It fails until the worker has created the topics.
    restart: on-failure:20
    depends_on: [worker]
