#!/bin/sh
# Asks the runner to measure this folder as it stands, and prints its answer.
pick=fresh rows=20
while [ $# -gt 0 ]; do
  case $1 in
    --pick) pick=$2 ;;
    --rows) rows=$2 ;;
    *) echo "usage: $0 [--pick fresh|failing|again] [--rows N]" >&2; exit 2 ;;
  esac
  shift 2 || exit 2
done
name="$(date +%s)-$$.$pick.$rows"
: >"$REGRAFT_TRIES/asked/$name" || exit 1
while [ ! -f "$REGRAFT_TRIES/answered/$name" ]; do sleep 0.2; done
cat "$REGRAFT_TRIES/answered/$name"
