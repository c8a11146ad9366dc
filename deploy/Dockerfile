# From the repository's root: docker build -f deploy/Dockerfile -t slicing-xapp .
#
# This must build without BuildKit too. The classic builder has no `RUN --mount`, and builds every stage that stands
# before its target, so the trainer is a build argument and not a stage.

FROM python:3.14-slim AS build
RUN apt-get update -qq && apt-get install -qq --no-install-recommends gcc libc6-dev
WORKDIR /src
COPY LICENSE README.md constraints.txt pyproject.toml setup.py ./
COPY simulator simulator
COPY trainer trainer
COPY xapp xapp
# EXTRA=train adds the trainer. Name PyTorch's CPU index in PIP_EXTRA_INDEX_URL to leave out its CUDA libraries.
ARG EXTRA
ARG PIP_EXTRA_INDEX_URL
RUN python -m venv --without-pip /opt/venv \
    && pip --python /opt/venv install --no-cache-dir --constraint constraints.txt ".${EXTRA:+[$EXTRA]}"

FROM python:3.14-slim AS xapp
# The base image has no bytecode and our root is read-only, so every start and every push would compile it anew.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp --no-log-init xapp \
    && install -d -o xapp -g xapp /data /e2 /secrets/xapp /secrets/nodes /secrets/redis /secrets/grafana
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1 XAPP_HOST=0.0.0.0 XAPP_DATA_DIR=/data
WORKDIR /data
COPY --from=build /opt/venv /opt/venv
COPY --chown=xapp deploy/make_secrets.py /opt/make_secrets.py
COPY --chown=xapp xapp/demo/cells.toml xapp/demo/scenario.toml /opt/demo/
USER 10001:10001
EXPOSE 8080
CMD ["xapp", "serve"]
