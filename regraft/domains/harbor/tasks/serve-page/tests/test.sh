#!/bin/bash
passed() {
  python3 -I -c "from urllib.request import urlopen; assert b'Open for business' in urlopen('http://127.0.0.1:8000', timeout=5).read()"
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
