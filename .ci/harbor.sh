# Installs the pinned Harbor, uv and ruff under $LORIMER_CI_TOOLS, and exports their paths. Source it.

harbor_pins="$(dirname "${BASH_SOURCE[0]}")/harbor-requirements.txt"
harbor_home="$LORIMER_CI_TOOLS/harbor-$(sed -n 's/^harbor==//p' "$harbor_pins")"

install_harbor() {
  local image_python="$LORIMER_CI_TOOLS/python-3.13"
  # uv compiles an installed agent with the test image's Python, which it would otherwise download.
  if [ ! -x "$image_python/bin/python3.13" ]; then
    micromamba create -qy -p "$image_python" -c conda-forge python=3.13 || return
  fi
  if ! cmp -s "$harbor_pins" "$harbor_home/requirements.txt"; then
    python3.15 -m venv --clear "$harbor_home" &&
      "$harbor_home/bin/pip" install -q --disable-pip-version-check "$(grep '^uv==' "$harbor_pins")" &&
      "$harbor_home/bin/uv" pip install -q --compile-bytecode --no-deps --python "$harbor_home" -r "$harbor_pins" &&
      cp "$harbor_pins" "$harbor_home/requirements.txt" || return
  fi
  mkdir -p "$harbor_home/path"
  ln -sf "$image_python/bin/python3.13" "$harbor_home"/bin/{harbor,ruff,uv} "$harbor_home/path"
}

export PATH="$harbor_home/path:$PATH"
export LORIMER_HARBOR="$harbor_home/bin/harbor"
export HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True
install_harbor
