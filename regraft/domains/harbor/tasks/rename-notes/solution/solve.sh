#!/bin/bash
find notes -name '*.txt' | while read -r f; do mv "$f" "${f%.txt}.md"; done
