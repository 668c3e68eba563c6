# Argilla 2.8 for one research group, on this machine's loopback address. See docs/people.md.
# Argilla's own database is its default SQLite file, in the `argilla` volume.
name: nc-harness-argilla

services:
  argilla:
    image: argilla/argilla-server:v2.8.0
    restart: unless-stopped
    ports: ["127.0.0.1:6900:6900"]
    environment:
      ARGILLA_HOME_PATH: /var/lib/argilla
      ARGILLA_ELASTICSEARCH: http://search:9200
      ARGILLA_REDIS_URL: redis://redis:6379/0
      HF_HUB_DISABLE_TELEMETRY: "1"
      USERNAME: owner
      PASSWORD: ${ARGILLA_PASSWORD:?set ARGILLA_PASSWORD to 8 characters or more}
      API_KEY: ${ARGILLA_API_KEY:?set ARGILLA_API_KEY to a long random text}
    volumes: ["argilla:/var/lib/argilla"]
    depends_on:
      search: { condition: service_healthy }
      redis: { condition: service_started }

  search:
    image: docker.elastic.co/elasticsearch/elasticsearch:8.17.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      # Otherwise Elasticsearch refuses all writes once the disk is 95% full.
      cluster.routing.allocation.disk.threshold_enabled: "false"
      xpack.security.enabled: "false"
      # Without UseSVE=0, Java crashes on Apple's M4. On x86 it does not know that option, and must ignore it.
      ES_JAVA_OPTS: -Xms512m -Xmx512m -XX:+IgnoreUnrecognizedVMOptions -XX:UseSVE=0
      CLI_JAVA_OPTS: -XX:+IgnoreUnrecognizedVMOptions -XX:UseSVE=0
    volumes: ["search:/usr/share/elasticsearch/data"]
    healthcheck:
      test: curl --fail --silent localhost:9200/_cluster/health
      interval: 5s
      retries: 40

  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  argilla:
  search:
