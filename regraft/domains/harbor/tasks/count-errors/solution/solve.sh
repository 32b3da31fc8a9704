#!/bin/bash
cut -d' ' -f2 server.log | grep -cx ERROR > count.txt
