#!/bin/bash
tr -cs A-Za-z '\n' < text.txt | tr A-Z a-z | sort | uniq -c | sort -n | tail -n 1 | sed 's/.* //' > word.txt
