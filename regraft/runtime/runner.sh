#!/usr/bin/env bash
# This stands for uv and poetry. A sandbox has the project's packages already, and no network.
given=("$@")
while [[ $1 == -* ]]; do shift; done
case $1 in
  run) shift ;;
  sync | install | lock) exit 0 ;;
  *)
    real=$(type -ap "${0##*/}" | grep -vxF -m1 "$0") && exec "$real" "${given[@]}"
    echo "In a sandbox, ${0##*/} only runs commands. The packages are installed already." >&2
    exit 2 ;;
esac
while [[ $1 == -* ]]; do
  case $1 in
    --) shift; break ;;
    -m | --module) shift; exec python -m "$@" ;;
    -s | --script) shift; exec python "$@" ;;
    -C | --directory) cd "$2" || exit; shift 2 ;;
    --directory=*) cd "${1#*=}" || exit; shift ;;
    -w | --with | --with-* | --extra | --group | --only-group | --no-group | --no-extra | \
      -p | --python | -P | --project | --package | --index | --color | --cache-dir)
      [[ $1 == *=* ]] || shift
      shift ;;
    *) shift ;;
  esac
done
[[ $1 == *.py ]] && exec python "$@"
exec "$@"
