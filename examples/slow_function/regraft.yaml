eval: python bench.py
metric: seconds
editable: [spelling.py]
check: python -m unittest -q
