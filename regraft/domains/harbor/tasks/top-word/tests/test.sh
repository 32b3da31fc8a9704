#!/bin/bash
passed() {
  [ "$(cat word.txt)" = rain ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
