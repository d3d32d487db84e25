# Stands in for the host's programs when a task that has no image runs in Docker.
# The two libraries are for GitButler's `but`.
FROM debian:trixie-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends \
    ca-certificates curl git jq libdbus-1-3 libonig5 procps python3 python3-pytest tmux \
  && rm -rf /var/lib/apt/lists/*
