# One image for every role. The build context is the repository's root.
FROM python:3.14-slim

WORKDIR /src
# The lock file constrains the versions; its development tools are not installed.
COPY requirements.txt pyproject.toml README.md ./
COPY assets assets
COPY ml ml
COPY optmatch optmatch
COPY pipelines pipelines
COPY warehouse warehouse
RUN pip install --no-cache-dir --constraint requirements.txt ".[cluster]" \
    && useradd --create-home optmatch \
    && install --directory --owner optmatch /data /data/dagster

USER optmatch
WORKDIR /data
# Numba's default cache is beside the installed source, which this user cannot write.
ENV OPTMATCH_DATA_DIR=/data NUMBA_CACHE_DIR=/home/optmatch/.cache/numba
CMD ["optmatch", "--help"]
