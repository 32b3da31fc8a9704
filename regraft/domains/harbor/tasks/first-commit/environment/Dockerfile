FROM python:3.12
WORKDIR /app
COPY files/ ./
