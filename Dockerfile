# The slim image holds only what requirements.txt pins too. The regular one's providers conflict with those pins.
FROM apache/airflow:slim-3.3.2-python3.11

COPY --chown=airflow:root pyproject.toml requirements.txt README.md LICENSE /tmp/veilpress/
COPY --chown=airflow:root include/veilpress /tmp/veilpress/include/veilpress
COPY --chown=airflow:root include/specs /tmp/veilpress/include/specs
COPY --chown=airflow:root dags /tmp/veilpress/dags
COPY --chown=airflow:root plugins /tmp/veilpress/plugins
ARG EXTRA_PACKAGES=
RUN pip install --no-cache-dir --requirement /tmp/veilpress/requirements.txt $EXTRA_PACKAGES \
    && pip install --no-cache-dir --no-deps /tmp/veilpress \
    && pip check \
    && cp -r /tmp/veilpress/dags /tmp/veilpress/plugins /opt/airflow/ \
    && rm -r /tmp/veilpress
