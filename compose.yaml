# docker compose --profile bench run --rm bench campaign --plan smoke
services:
  bench:
    profiles: [bench]
    build:
      context: .
      dockerfile: docker/Dockerfile
      args:
        VECTOR_TA: ${BENCH_VECTOR_TA:-portable}
        EXTRAS: ${BENCH_EXTRAS:-talib}
    # The whole folder, because Docker would create a missing results/ as root.
    volumes: [".:/work"]
    # Root lasts only until docker/entrypoint has become the folder's owner, and can do nothing else.
    user: ${BENCH_USER:-0:0}
    cap_drop: [ALL]
    cap_add: [SETUID, SETGID]
    security_opt: ["no-new-privileges:true"]
    network_mode: none
    uts: host  # the host's name is part of the fingerprint, and a container's own changes with every run
    init: true
    cpuset: ${BENCH_CPUSET:-}
    cpus: ${BENCH_CPUS:-0}
    # Not BENCH_MEM_LIMIT, which is for one sample: the harness must outlive a sample that passes it.
    mem_limit: ${BENCH_CONTAINER_MEM:-0}
    memswap_limit: ${BENCH_CONTAINER_MEM:-0}  # memory and swap together, so no swap
    environment:
      BENCH_CPUSET: ${BENCH_CPUSET:-}
      BENCH_CPUS: ${BENCH_CPUS:-}
      BENCH_MEM_LIMIT: ${BENCH_MEM_LIMIT:-8g}
