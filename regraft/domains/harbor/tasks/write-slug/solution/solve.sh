#!/bin/bash
cat > slug.py <<'END'
import re, sys
print(re.sub("[^a-z0-9]+", "-", sys.argv[1].lower()).strip("-"))
END
