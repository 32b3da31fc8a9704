#!/bin/bash
passed() {
  [ "$(tar -tf reports.tar | sed 's|^[.]/||' | sort | tr '\n' ' ')" = "feb.csv jan.csv " ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
