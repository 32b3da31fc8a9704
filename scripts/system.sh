# Sourced by the other scripts.

# Install system packages with whichever package manager is here, as root or through sudo.
install_packages() {
  local sudo=
  [ "$(id -u)" = 0 ] || sudo=sudo
  echo "Installing system packages: $*" >&2
  if command -v apt-get >/dev/null; then
    $sudo apt-get update -qq || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
  elif command -v dnf >/dev/null; then
    $sudo dnf install -y -q "$@"
  elif command -v pacman >/dev/null; then
    $sudo pacman -S --noconfirm --needed "$@"
  elif command -v zypper >/dev/null; then
    $sudo zypper --non-interactive install "$@"
  else
    return 1
  fi
}
