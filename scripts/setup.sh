# Sourced by run.sh and test.sh, with $root set. Does only what is missing, and prints to stderr.

exit_with_error() {
  echo "$1" >&2
  exit 1
}

get_bubblewrap_install_command() {
  if command -v apt-get >/dev/null; then echo "apt-get update -qq && apt-get install -y bubblewrap slirp4netns"
  elif command -v dnf >/dev/null; then echo "dnf install -y bubblewrap slirp4netns"
  elif command -v pacman >/dev/null; then echo "pacman -S --noconfirm bubblewrap slirp4netns"
  elif command -v zypper >/dev/null; then echo "zypper install -y bubblewrap slirp4netns"
  elif command -v apk >/dev/null; then echo "apk add bubblewrap slirp4netns"
  fi
}

# Never fatal: reports need no sandbox, and a run that needs one says so itself.
install_bubblewrap() {
  local install answer=n declined="$root/node_modules/.lorimer-no-sudo"
  install=$(get_bubblewrap_install_command)
  if [ -n "$install" ] && [ "$EUID" = 0 ]; then
    echo "Installing bubblewrap."
    DEBIAN_FRONTEND=noninteractive sh -c "$install" </dev/null && return
  elif [ -n "$install" ] && [ -t 0 ] && [ -t 2 ] && [ ! -e "$declined" ] && command -v sudo >/dev/null; then
    read -r -p "Tasks run in bubblewrap, which is missing. Install it with sudo? [Y/n] " answer || answer=n
    case $answer in
      "" | [Yy]*) sudo sh -c "$install" && return ;;
      *) touch "$declined" ;;
    esac
  fi
  echo "bubblewrap is missing. Install it with: sudo sh -c '${install:-<your package manager> install bubblewrap}'"
}

compute_lockfile_checksum() {
  cksum <"$root/package-lock.json"
}

needs_packages() {
  ! grep -qsxF "$(compute_lockfile_checksum)" "$root/node_modules/.lorimer-stamp"
}

needs_build() {
  [ ! -e "$root/dist/.built" ] ||
    [ -n "$(find "$root/recipe" "$root/tasks" "$root/tsconfig.json" -newer "$root/dist/.built" -print -quit)" ]
}

install_and_build() {
  cd "$root"
  # Two first starts at once would install over each other.
  if command -v flock >/dev/null; then exec 9<"$root/scripts/setup.sh" && flock 9; fi
  if needs_packages; then
    echo "Installing packages."
    # Every dependency ships its binaries, so no install script has to run.
    npm ci --include=dev --ignore-scripts --no-audit --no-fund --no-update-notifier </dev/null ||
      exit_with_error "npm ci failed in $root."
    # tsc does not delete the output of a source file that an upgrade moved.
    rm -rf dist
    compute_lockfile_checksum >node_modules/.lorimer-stamp
  fi
  if needs_build; then
    echo "Building."
    node_modules/.bin/tsc || exit_with_error "The build failed."
    touch dist/.built
  fi
}

node_version=$(node --version 2>/dev/null) || node_version=none
[[ $node_version =~ ^v([0-9]+) ]] && ((BASH_REMATCH[1] >= 26)) ||
  exit_with_error "Lorimer needs Node.js 26 or newer, found $node_version. Install it from https://nodejs.org"
if needs_packages || needs_build; then (install_and_build) >&2; fi
if [[ $OSTYPE == linux* ]] && ! command -v bwrap >/dev/null; then install_bubblewrap >&2; fi
