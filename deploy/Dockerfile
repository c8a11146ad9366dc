# From the repository's root: docker build -f deploy/Dockerfile -t slicing-xapp .

FROM python:3.11-slim AS base
# The base image has no bytecode and our root is read-only, so every start and every push would compile it anew.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp --no-log-init xapp \
    && install -d -o xapp -g xapp /data /secrets/xapp /secrets/nodes /secrets/redis /secrets/grafana
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1 XAPP_HOST=0.0.0.0 XAPP_DATA_DIR=/data
WORKDIR /data

FROM python:3.11-slim AS build
WORKDIR /src
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY simulator simulator
COPY trainer trainer
COPY xapp xapp
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv --without-pip /opt/venv \
    && pip --python /opt/venv install --constraint constraints.txt .

FROM build AS build-trainer
# Name PyTorch's CPU index here to leave out its CUDA libraries.
ARG PIP_EXTRA_INDEX_URL
RUN --mount=type=cache,target=/root/.cache/pip \
    pip --python /opt/venv install --constraint constraints.txt ".[train]"

FROM base AS trainer
COPY --from=build-trainer /opt/venv /opt/venv
USER 10001:10001
CMD ["xapp-train", "--help"]

FROM base AS xapp
COPY --from=build /opt/venv /opt/venv
COPY --chown=xapp deploy/make_secrets.py /opt/make_secrets.py
USER 10001:10001
EXPOSE 8080
CMD ["xapp", "serve"]
