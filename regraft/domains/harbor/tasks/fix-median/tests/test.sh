#!/bin/bash
passed() {
  [ "$(python3 -c 'from stats import median as m; print(m([3, 1, 2]) == 2, m([4, 1, 3, 2]) == 2.5)')" = "True True" ]
}
if passed 2>/dev/null; then echo 1; else echo 0; fi > /logs/verifier/reward.txt
