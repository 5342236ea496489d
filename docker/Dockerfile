# From the checkout:
#   docker build -f docker/Dockerfile -t livetee .
#   docker build -f docker/Dockerfile -t livetee-worker --target worker [--build-arg TORCH=cu130] .
FROM python:3.14-slim AS base
# Any user may be chosen at run time, to match the owner of a mounted workspace.
ENV HOME=/home/livetee USER=livetee PYTHONUNBUFFERED=1
# SVG designs need a font for their text.
RUN apt-get update && apt-get install -y --no-install-recommends fontconfig fonts-liberation \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 1000 --create-home livetee && install -d -m 777 /work $HOME $HOME/.cache $HOME/artifacts
WORKDIR /work

# The whole pipeline. Blender's wheels are for x86-64 only.
FROM base AS worker
ARG TORCH=cpu
RUN apt-get update && apt-get install -y --no-install-recommends git \
    libx11-6 libxrender1 libxfixes3 libxi6 libxext6 libxt6 libxkbcommon0 libgl1 libsm6 libice6 \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/source,rw pip install --no-cache-dir uv \
    && grep -Ev '^(nvidia|cuda|triton)' /source/constraints.txt > /tmp/constraints.txt \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend "$TORCH" \
    --constraint /tmp/constraints.txt '/source[pipeline]'
# Blender's environment and its Python 3.13, where any user can read them.
ENV LIVETEE_BLENDER_HOME=/opt/blender UV_PYTHON_INSTALL_DIR=/opt/python
RUN UV_NO_CACHE=1 python -m livetee.synth.blender_environment -c pass
USER 1000
CMD ["livetee", "schedule"]

# The app and `livetee apply`.
FROM base AS serve
RUN --mount=type=bind,target=/source,rw pip install --no-cache-dir --constraint /source/constraints.txt /source
USER 1000
ENV LIVETEE_HOST=0.0.0.0
EXPOSE 8000
ENTRYPOINT ["livetee"]
CMD ["serve"]
