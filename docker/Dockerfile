# Built from the project's root. docs/guides/container.md explains the arguments.
ARG BASE=python:3.12.11-slim-bookworm
ARG RUST=rust:1.95.0-slim-bookworm
ARG VECTOR_TA=portable

FROM ${BASE} AS portable
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

FROM portable AS wheel
COPY . /source
WORKDIR /source
RUN python3 -m pip install --quiet -c envs/constraints.txt hatchling \
 && python3 -m hatchling build --target wheel --directory /wheel \
 && cp envs/constraints.txt /wheel

# These three stages are built only for VECTOR_TA=avx2.
FROM ${RUST} AS toolchain

FROM portable AS compiled
COPY --from=toolchain /usr/local/cargo /usr/local/cargo
COPY --from=toolchain /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
COPY envs/build-avx2.sh envs/constraints.txt /envs/
RUN /envs/build-avx2.sh python3 /opt/avx2 /build

FROM portable AS avx2
COPY --from=compiled /opt/avx2 /opt/avx2

FROM ${VECTOR_TA}
ARG BASE
ARG VECTOR_TA
ARG EXTRAS=talib
COPY --from=wheel /wheel /wheel
# A tag can be moved, so the image's name for itself ends in a digest of every installed Python package.
RUN python3 -m venv /opt/finazsm \
 && /opt/finazsm/bin/pip install --quiet -c /wheel/constraints.txt "$(echo /wheel/*.whl)[${EXTRAS}]" \
 && packages=$(cat /opt/*/lib/python*/site-packages/*.dist-info/RECORD | sha256sum | cut -c 1-12) \
 && echo "finazsm ${VECTOR_TA} on ${BASE} with packages ${packages}" > /opt/finazsm/image \
 && useradd --uid 1000 bench \
 && install --directory --owner bench --group bench /work
# PyneCore rewrites its modules as it imports them, and the image's user could not keep that bytecode.
RUN if /opt/finazsm/bin/pip show --quiet pynesys-pynecore 2>/dev/null; then \
      /opt/finazsm/bin/python -c 'import finazsm.engines.peers.pynecore.adapter'; \
    fi
COPY --chmod=755 docker/entrypoint /usr/local/bin/entrypoint
# HOME and USER serve a user id that has no account here: the libraries' caches go to /tmp.
ENV PATH=/opt/finazsm/bin:$PATH FINAZSM_AVX2_ENV=/opt/avx2 HOME=/tmp USER=bench
USER 1000:1000
WORKDIR /work
ENTRYPOINT ["/usr/local/bin/entrypoint"]
CMD ["--help"]
