#!/bin/bash
sed -i 's/8080/9090/' settings.json
