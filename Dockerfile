ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt ./
# The dependencies get a layer of their own, so that a change to the source does not fetch them again.
RUN python3 -m venv /opt/installer \
    && /opt/installer/bin/pip install --no-cache-dir --constraint constraints.txt uv \
    && python3 -m venv /opt/threadcrew
ENV UV_PYTHON=/opt/threadcrew UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
# The others are duckdb, snowflake and bigquery. The list is replaced: --build-arg EXTRAS="postgres mcp bigquery".
ARG EXTRAS="postgres mysql mcp anthropic google ollama"
RUN /opt/installer/bin/uv pip install --constraint constraints.txt --requirements pyproject.toml \
    $(for extra in $EXTRAS; do echo "--extra=$extra"; done)
COPY README.md ./
COPY agents agents
COPY bot bot
COPY docs/exam docs/exam
RUN /opt/installer/bin/uv pip install --no-deps .

FROM ${BASE}
# The sandbox needs libseccomp, and the host's kernel needs Landlock. It needs no privileges.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libseccomp2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home threadcrew \
    && install -d -o threadcrew -g threadcrew -m 700 /data
COPY --from=build /opt/threadcrew /opt/threadcrew
ENV PATH=/opt/threadcrew/bin:$PATH \
    THREADCREW_DATA_DIR=/data \
    THREADCREW_HEALTH_PORT=9464
USER 10001
WORKDIR /data
VOLUME /data
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD python -c \
    "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', ${THREADCREW_HEALTH_PORT:-9464}); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"
ENTRYPOINT ["threadcrew"]
CMD ["run"]
