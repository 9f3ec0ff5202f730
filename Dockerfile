FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY pyproject.toml README.md ./
COPY gitopsd gitopsd
COPY examples examples
RUN python -m venv /opt/gitopsd && /opt/gitopsd/bin/pip install .
# rattler fetches helm, kustomize and sops. After that only the demo would use it, so it leaves.
RUN /opt/gitopsd/bin/python -I -m gitopsd.programs /opt/gitopsd/bin \
    && /opt/gitopsd/bin/pip uninstall --yes py-rattler setuptools pip
# The asyncio client is half of the library, and unused. The import shows that nothing needs it.
RUN rm -r /opt/gitopsd/lib/python3.11/site-packages/kubernetes/aio \
    && /opt/gitopsd/bin/python -I -c "import gitopsd.reconcile.controller, gitopsd.web.app"

FROM python:3.11-slim-bookworm
# These check signed commits. ssh-keygen will not run as a user who has no name.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gpg openssh-client \
    && rm -r /var/lib/apt/lists \
    && useradd --uid 65532 --no-create-home --home-dir /tmp gitopsd
COPY --from=build /opt/gitopsd /opt/gitopsd
# With a read-only root, mount /tmp. config/ gives the Git cache a volume of its own.
ENV PATH=/opt/gitopsd/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["gitopsd"]
CMD ["run", "--listen", ":8080", "--log-format", "json"]
