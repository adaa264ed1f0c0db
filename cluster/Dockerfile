# One image serves the scheduler, the workers and a job's runner. Build it from the repository's root:
#   docker build -f cluster/Dockerfile --build-arg PACKAGES="lightgbm s3fs" -t REGISTRY/parsearch:TAG .
ARG BASE=python:3.11-slim

# The dependencies are listed in a stage of their own, so that only a change to the list installs them again.
FROM ${BASE} AS listing
COPY pyproject.toml /
RUN python -c "import tomllib; print(*tomllib.load(open('/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > /requirements.txt

FROM ${BASE}
COPY --from=listing /requirements.txt /opt/parsearch/requirements.txt
# More pip requirements, separated by spaces: what your estimators import, and pins that match your machine.
ARG PACKAGES=""
RUN useradd --uid 1000 --create-home parsearch \
    && pip install --no-cache-dir --requirement /opt/parsearch/requirements.txt ${PACKAGES}

COPY . /opt/parsearch/source
RUN pip install --no-cache-dir --no-deps /opt/parsearch/source \
    && python -m parsearch.sharing.compiled

# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 1000
WORKDIR /home/parsearch
