FROM python:3.11-slim

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY horse_pipeline horse_pipeline
COPY scrapy_project scrapy_project
RUN pip install --no-cache-dir --constraint constraints.txt .

RUN useradd --create-home --uid 1000 punter && install --directory --owner punter /data
USER 1000
WORKDIR /data
ENV HORSE_PIPELINE_HOME=/data
VOLUME /data

EXPOSE 3000 5000
ENTRYPOINT ["horse-pipeline"]
CMD ["ui", "--host", "0.0.0.0"]
