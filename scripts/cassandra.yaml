# The tests' Cassandra. Limits on batches and tombstones keep their defaults, so that the tests meet them.
cluster_name: homefeed-tests
num_tokens: 1
initial_token: @TOKEN@
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
listen_address: 127.0.0.@NODE@
rpc_address: 127.0.0.@NODE@
native_transport_port: @PORT@
storage_port: @GOSSIP_PORT@
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: "@SEEDS@"
commitlog_sync: periodic
commitlog_sync_period: 10000ms
auto_snapshot: false
key_cache_size: 8MiB
counter_cache_size: 0MiB
prepared_statements_cache_size: 32MiB
concurrent_reads: 8
concurrent_writes: 8
concurrent_compactors: 1
native_transport_max_threads: @THREADS@
# The lowest allowed. A dead node fails every logged batch until the others give it up, which this makes about 12 s.
phi_convict_threshold: 5
# A busy test machine is no outage.
read_request_timeout: 30000ms
range_request_timeout: 30000ms
write_request_timeout: 30000ms
cas_contention_timeout: 10000ms
native_transport_timeout: 60000ms
