# Settings for turnout. Copy this file to turnout.yaml, edit it, and run
#
#     turnout check --config turnout.yaml
#
# docs/settings.md describes every setting. Those commented out here show a default or an
# example. Relative paths start at this file's folder.
# Durations: 250ms, 5s, 10m, 2h, 30d. Sizes: 512KB, 64MB, 1GB.

# The format of this file.
version: 1

# Where MySQL clients connect. Use 0.0.0.0:9033 or "[::]:9033" to serve other machines.
listen: 127.0.0.1:9033

# Holds the history. Created if it is missing.
data_dir: turnout-data

# Event loops. The default is one for each processor, up to 16.
# workers: 4

# After SIGTERM: how long a balancer gets to notice, and then running statements to finish.
# shutdown_delay: 0s
# shutdown_timeout: 10s

starrocks:
  # Query ports of the frontends.
  frontends:
    - 127.0.0.1:9030
    # - {address: "fe2.example.com:9030", drain: true}    # gets no new connections

  # turnout's own account, for metadata and freshness checks. It needs SELECT on the tables behind
  # Kylin's models. Clients log in with their own accounts.
  user: turnout
  password: {env: TURNOUT_STARROCKS_PASSWORD}    # or {file: starrocks.password}

  # tls:
  #   enabled: false
  #   verify: true
  #   ca_file: ca.pem
  # send_proxy_protocol: false
  # connect_timeout: 5s
  # health_interval: 2s

  # A REVOKE that does not pass through turnout takes up to this long to reach Kylin's answers.
  # probe_lifetime: 0s

# Without `kylin` and `databases`, turnout relays every statement to StarRocks and records it.
kylin:
  nodes:
    - http://127.0.0.1:7070
    # - {url: "https://kylin2.example.com:7070", drain: true}
  user: turnout
  password: {env: TURNOUT_KYLIN_PASSWORD}
  # tls:
  #   verify: true
  #   ca_file: ca.pem
  # connect_timeout: 2s
  # timeout: 30s            # after this, StarRocks answers
  # max_reply_size: 64MB    # and past this
  # catalog_refresh: 10s

# The StarRocks databases that Kylin has models for. turnout finds the models and indexes itself.
databases:
  - database: ssb
    kylin_project: ssb
    # catalog: default_catalog
    # kylin_database: ssb    # if Kylin knows the database by another name

# freshness:
#   interval: 10s         # how often the source is compared with Kylin's segments
#   max_staleness: 0s     # 0 confirms every answer; more allows answers that old

# A sample of Kylin's answers is computed again on StarRocks, and a wrong index is quarantined.
# shadow:
#   one_in: 100          # 0 turns this off
#   time_per_hour: 2m    # of StarRocks' time
#   self_check: true     # operations in which the engines differ stay off Kylin

# Queries that Kylin can answer only in part are finished by StarRocks.
# split:
#   max_rows: 20000               # from Kylin, for one statement; 0 turns this off
#   max_size: 4MB

# Kylin's answers are kept until their segments or their source change.
# cache:
#   max_size: 256MB    # 0 keeps none
#   coalesce: true     # equal queries in flight share one request

# One budget for statements, held replies and caches.
# memory:
#   max_size: 1GB

# Exceptions for single models.
# models:
#   - project: ssb
#     name: sales
#     freshness: strict           # or tolerate, or trust
#     allow_approximate: false    # let estimates answer COUNT(DISTINCT ...)

# Tables under Ranger stay off Kylin. List those that have no row filter and no column mask.
# vouched_tables:
#   - hive.ssb.lineorder
#   - hive.reference.*

# clients:
#   tls:
#     mode: optional    # off (the default), optional or required
#     certificate_file: server.pem
#     key_file: server.key
#   allow_cleartext_login: false         # LDAP logins without TLS
#   proxy_protocol_from: [10.0.0.0/24]    # balancers that send a PROXY header
#   connection_ids: auto    # or own, for several routers
#   max_connections: 4096
#   max_packet_size: 64MB
#   login_timeout: 10s
#   stall_timeout: 10m    # for a client that stops in mid-packet, or stops reading a reply

# HTTP: /healthz, /readyz, /metrics and, with a token, /api/history. Off without `listen`.
admin:
  listen: 127.0.0.1:8033
  # tokens:
  #   - name: reports
  #     token: {file: reports.token}

# log:
#   level: info         # debug, info, warning or error
#   format: text        # or json
#   file: turnout.log   # the default is standard error
#   statements: true    # a line for each statement

# history:
#   max_age: 30d
#   max_size: 1GB
#   queue_size: 16MB    # clients wait while this much is not yet written
#   durability: relaxed # or strict: a reply ends only once its record is on the disk
#   when_full: continue # or refuse statements while the disk is full
#   mask: secrets       # or literals
#   ship:               # to a table that `turnout history --ddl` describes
#     urls: [http://127.0.0.1:8030]
#     database: audit
#     user: turnout
#     password: {env: TURNOUT_STARROCKS_PASSWORD}
