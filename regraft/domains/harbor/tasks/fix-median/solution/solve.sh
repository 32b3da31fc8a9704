#!/bin/bash
echo 'from statistics import median' > stats.py
