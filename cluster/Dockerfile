# One image for head and workers. From the repository's root:
#
#   docker build -f cluster/Dockerfile -t rayflow .
FROM python:3.12-slim-bookworm

# git is for DAG folders in a repository; KubeRay's probes use wget; tini reaps what the services leave.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client tini wget \
    && rm -rf /var/lib/apt/lists/*

COPY cluster/requirements.txt /source/
RUN pip install --no-cache-dir --requirement /source/requirements.txt
COPY pyproject.toml README.md LICENSE /source/
COPY rayflow /source/rayflow
RUN pip install --no-cache-dir /source --requirement /source/requirements.txt \
    && useradd --create-home --uid 1000 rayflow \
    && install -d -o rayflow -m 700 /home/rayflow/rayflow
COPY --chmod=755 cluster/head.sh /usr/local/bin/rayflow-head

USER 1000
WORKDIR /home/rayflow
EXPOSE 8080
ENTRYPOINT ["tini", "--"]
CMD ["rayflow", "standalone", "--hostname", "0.0.0.0"]
