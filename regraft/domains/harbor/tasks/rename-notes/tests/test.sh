#!/bin/bash
passed() {
  [ "$(cat notes/a.md notes/old/b.md notes/keep.rst | wc -l)" = 3 ] && [ -z "$(find notes -name '*.txt')" ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
