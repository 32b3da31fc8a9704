#!/bin/bash
git init -q
echo secret.key > .gitignore
git add -A
git -c user.name=a -c user.email=a@example.com commit -qm Start
