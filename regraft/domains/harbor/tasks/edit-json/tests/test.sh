#!/bin/bash
passed() {
  python3 -I -c "import json; assert json.load(open('settings.json')) == {'server': {'host': 'localhost', 'port': 9090}, 'proxy': {'port': 8080}}"
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
