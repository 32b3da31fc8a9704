#!/bin/bash
passed() {
  [ "$(python3 slug.py ' Hello,  World 2! ')" = hello-world-2 ] && [ "$(python3 slug.py a_b)" = a-b ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
