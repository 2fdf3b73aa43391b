FROM python:3.15-slim AS worker

# The kernels' folder stays writable for an x86 CPU without AVX2, which compiles its own.
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ONLY_BINARY=:all: NUMBA_CACHE_DIR=/var/cache/feedrank
RUN useradd --uid 10001 --no-create-home feedrank && install -d -o feedrank "$NUMBA_CACHE_DIR"

COPY pyproject.toml constraints.txt README.md /src/
COPY feedrank /src/feedrank
RUN pip install --constraint /src/constraints.txt '/src[avro,protobuf,otel]'

USER 10001
RUN feedrank compile --portable

ENTRYPOINT ["feedrank"]
CMD ["worker"]


# The example client, which docker-compose.yml uses to send sample traffic.
FROM worker AS client
USER root
RUN pip install --constraint /src/constraints.txt msgpack
COPY examples/client.py /src/examples/
USER 10001
ENTRYPOINT ["python", "/src/examples/client.py"]
CMD []


# Last, so that a plain `docker build` makes the worker.
FROM worker
