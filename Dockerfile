FROM python:3.11-slim

# LightGBM needs OpenMP.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./

# PyTorch's CPU build. Its default build for Linux brings 3 GB of CUDA libraries.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" torch==2.13.0

COPY horse_pipeline horse_pipeline
COPY scrapy_project scrapy_project
RUN pip install --no-cache-dir --constraint constraints.txt .

RUN useradd --create-home --uid 1000 punter && install --directory --owner punter /data
USER 1000
WORKDIR /data
ENV HORSE_PIPELINE_HOME=/data
VOLUME /data

EXPOSE 3000 5000 8000
ENTRYPOINT ["horse-pipeline"]
CMD ["ui", "--host", "0.0.0.0"]
