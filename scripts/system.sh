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

# Ask, and then let this one program make user namespaces. Nothing else about AppArmor changes.
allow_in_apparmor() {
  local sudo= answer profile=/etc/apparmor.d/regraft-bwrap
  [ "$(id -u)" = 0 ] || sudo=sudo
  echo "AppArmor keeps $1 from making a sandbox. regraft can allow that, in $profile." >&2
  echo -n "Write that file, as root? [y/N] " >&2
  read -r answer && [[ $answer == [yY]* ]] || return 1
  echo "abi <abi/4.0>, profile regraft-bwrap $1 flags=(unconfined) { userns, }" |
    $sudo tee "$profile" >/dev/null && $sudo apparmor_parser -r "$profile"
}
