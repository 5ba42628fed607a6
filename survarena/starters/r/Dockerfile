ARG BASE=r-base:4.4.1

FROM ${BASE} AS base
# The container has no network when it runs, so install packages here, for example:
# RUN install2.r --error ranger
WORKDIR /model
COPY model.R .

# Training has a stage of its own, so that no patient's row ends up in the image.
FROM base AS training
COPY data/train.csv data/dictionary.csv data/challenge.json /data/
RUN ["Rscript", "model.R", "train"]

FROM base
COPY --from=training /model /model
CMD ["Rscript", "model.R", "predict"]
