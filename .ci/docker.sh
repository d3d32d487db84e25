# Starts a Docker engine for the tests, as root, and builds their base image. Source it.
# The engine has its own socket, data and network namespace, and leaves the firewall alone, so its
# containers reach each other and nothing else. The image is made locally: none is pulled.

docker_home="$LORIMER_CI_TOOLS/docker"
export DOCKER_HOST="unix://$docker_home/docker.sock"
export DOCKER_CONFIG="$docker_home/client"
export LORIMER_TEST_IMAGE=lorimer-test-base:trixie

install_docker() {
  if ! type dockerd debootstrap ip slirp4netns >/dev/null 2>&1; then
    apt-get update -q && DEBIAN_FRONTEND=noninteractive \
      apt-get install -qy docker.io debootstrap iproute2 slirp4netns || return
  fi
  [ -e "$DOCKER_CONFIG/cli-plugins/docker-buildx" ] && return
  # Later releases of Compose refuse conda-forge's buildx, which reports no version.
  micromamba create -qy -p "$docker_home/plugins" -c conda-forge \
    docker-compose=2.33 docker-buildx=0.17 || return
  mkdir -p "$DOCKER_CONFIG/cli-plugins"
  ln -sf "$docker_home"/plugins/bin/docker-{compose,buildx} "$DOCKER_CONFIG/cli-plugins"
}

start_docker() {
  docker info >/dev/null 2>&1 && return
  [ -e /run/netns/lorimer-docker ] || ip netns add lorimer-docker || return
  ip -n lorimer-docker link set lo up
  rm -f "$docker_home/dockerd.pid"
  setsid nsenter --net=/run/netns/lorimer-docker dockerd --host "$DOCKER_HOST" \
    --data-root "$docker_home/data" --exec-root /run/lorimer-docker \
    --pidfile "$docker_home/dockerd.pid" --iptables=false --ip-masq=false \
    >"$docker_home/dockerd.log" 2>&1 </dev/null &
  for _ in $(seq 120); do
    docker info >/dev/null 2>&1 && return
    sleep 0.5
  done
  tail "$docker_home/dockerd.log" >&2
  return 1
}

build_test_image() {
  docker image inspect "$LORIMER_TEST_IMAGE" >/dev/null 2>&1 && return
  local root="$docker_home/trixie"
  local packages=git,perl,tmux,procps,curl,ca-certificates,jq,less,libonig5,libdbus-1-3,libatomic1
  packages+=,python3,python3-pip,python3-pytest,python-is-python3
  rm -rf "$root"
  debootstrap --variant=minbase --include="$packages" trixie "$root" >"$root.log" 2>&1 ||
    { tail "$root.log" >&2; return 1; }
  tar -C "$root" --exclude='./var/cache/apt/archives/*.deb' -c . |
    docker import --change 'CMD ["bash"]' - "$LORIMER_TEST_IMAGE" >/dev/null && rm -rf "$root"
}

mkdir -p "$docker_home" && install_docker && start_docker && build_test_image
