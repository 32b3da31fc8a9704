#!/bin/bash
python3 -c "import csv; print(sum(int(r['amount']) for r in csv.DictReader(open('orders.csv'))))" > total.txt
