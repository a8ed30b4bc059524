# What building TVM needs, and the LLVM that a build loads. CMake, ninja and Cython come as wheels.
ARG BASE
FROM ${BASE}
USER root
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ccache clang-19 libclang-19-dev lld-19 llvm-19-dev make \
    && rm -rf /var/lib/apt/lists/*
