#!/bin/bash
passed() {
  [ "$(cat count.txt)" = 3 ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
