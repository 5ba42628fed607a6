ARG PYTHON_IMAGE=python:3.12-slim

FROM ${PYTHON_IMAGE} AS build
ARG EXTRAS=cluster
# PyRadiomics has C code, and no wheel for most platforms.
RUN case "$EXTRAS" in *imaging*|all) apt-get update && apt-get install -y gcc;; esac
COPY . /source
RUN python3 -m venv /opt/survarena \
    && /opt/survarena/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/survarena /opt/survarena
# Any user id may run this image, so whatever is written goes under /data or /tmp.
ENV PATH=/opt/survarena/bin:$PATH HOME=/tmp SURVARENA_HOME=/data NUMBA_CACHE_DIR=/data/kernels \
    SURVARENA_ENGINE=none SURVARENA_LOG_FORMAT=json
RUN install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
EXPOSE 8000
CMD ["survarena", "serve", "--host", "0.0.0.0"]
