#!/bin/bash
passed() {
  [ "$(tr '\n' ' ' < unique.txt)" = "ann@example.com bo@example.org zed@example.com " ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
