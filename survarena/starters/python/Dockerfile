ARG BASE=python:3.12-slim

FROM ${BASE} AS base
# The container has no network when it runs, so install packages here, for example:
# RUN pip install --no-cache-dir scikit-survival
WORKDIR /model
COPY model.py .

# Training has a stage of its own, so that no patient's row ends up in the image.
FROM base AS training
COPY data/train.csv data/dictionary.csv data/challenge.json /data/
RUN ["python", "model.py", "train"]

FROM base
COPY --from=training /model /model
CMD ["python", "model.py", "predict"]
