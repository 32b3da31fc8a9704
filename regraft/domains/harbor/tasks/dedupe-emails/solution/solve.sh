#!/bin/bash
tr A-Z a-z < emails.txt | sort -u > unique.txt
