#!/bin/bash
passed() {
  [ "$(./greet.sh Grace)" = "Hello, Grace!" ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
