#!/bin/bash
passed() {
  git() { command git -c safe.directory=/app "$@"; }
  [ "$(git rev-list --count HEAD)" = 1 ] && git cat-file -e HEAD:main.c && ! git cat-file -e HEAD:secret.key &&
    [ -f secret.key ] && [ -z "$(git status --porcelain)" ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
