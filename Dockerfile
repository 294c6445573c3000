# Any base will do that has python3, at 3.11 or newer, with venv.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# For a mirror of your own. They stay out of the final image.
ARG PIP_INDEX_URL
ARG PIP_EXTRA_INDEX_URL
ARG PIP_TRUSTED_HOST
ARG PIP_CERT
COPY . /source
# As constraints, the pins fix each version and bring in no test tool. Set this way, they bind hatchling too.
RUN python3 -m venv /opt/boxwright \
 && export PIP_CONSTRAINT=/source/requirements.txt PIP_BUILD_CONSTRAINT=/source/requirements.txt \
 && /opt/boxwright/bin/pip install --no-cache-dir --disable-pip-version-check /source \
 && /opt/boxwright/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/boxwright /opt/boxwright
# The SSH client wants a user name, and a pod may run as any uid.
ENV PATH=/opt/boxwright/bin:$PATH USER=boxwright HOME=/nonexistent PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["boxctl"]
CMD ["operator"]
