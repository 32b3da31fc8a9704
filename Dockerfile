# The whole tool, for a throw-away VM. docs/replication.md says how to start it.
ARG BASE=python:3.12-slim
FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap git libgomp1 \
 && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN python3 -m venv /opt/regraft \
 && /opt/regraft/bin/pip install --no-cache-dir --constraint /src/constraints.txt '/src[local]' \
 && useradd --create-home runner
ENV PATH=/opt/regraft/bin:$PATH
USER runner
WORKDIR /home/runner
ENTRYPOINT ["regraft"]
