# A starter for a survarena challenge: a Cox model with a ridge penalty.
#
# `train` runs while the image is built, and `predict` on the worker. Replace both. What must stay
# is that `predict` reads /input/features.csv and writes /output/predictions.csv.

read <- function(path) {
  read.csv(path, colClasses = "character", check.names = FALSE, na.strings = NULL, encoding = "UTF-8")
}

# A blank cell means "not known", and hidden patients may have levels that training lacks.
design <- function(rows, terms) {
  do.call(cbind, lapply(terms, function(term) {
    cells <- rows[[term$column]]
    x <- if (is.null(term$level)) as.numeric(cells) else as.numeric(cells == term$level)
    ifelse(is.na(x), 0, (x - term$mean) / term$scale)
  }))
}

train <- function() {
  library(survival)
  rows <- read("/data/train.csv")
  features <- read("/data/dictionary.csv")[-(1:3), ] # after id, time and event
  terms <- list()
  for (i in seq_len(nrow(features))) {
    column <- features$column[i]
    if (features$type[i] == "category") {
      for (level in unique(rows[[column]])) {
        share <- mean(rows[[column]] == level)
        terms <- c(terms, list(list(column = column, level = level, mean = share, scale = 1)))
      }
    } else {
      x <- as.numeric(rows[[column]])
      spread <- sd(x, na.rm = TRUE)
      if (isTRUE(spread > 0)) {
        terms <- c(terms, list(list(column = column, mean = mean(x, na.rm = TRUE), scale = spread)))
      }
    }
  }

  x <- design(rows, terms)
  outcome <- Surv(as.numeric(rows$time), as.numeric(rows$event))
  weights <- unname(coef(coxph(outcome ~ ridge(x, theta = 10, scale = FALSE))))
  relative <- exp(drop(x %*% weights))
  deaths <- outcome[outcome[, "status"] == 1, "time"]
  jumps <- vapply(deaths, function(t) 1 / sum(relative[outcome[, "time"] >= t]), 0)

  line <- grep('^ *"horizon":', readLines("/data/challenge.json", warn = FALSE), value = TRUE)
  horizon <- as.numeric(gsub("[^0-9.]", "", line))
  months <- unique(c(0:floor(horizon), horizon))
  hazard <- vapply(months, function(month) sum(jumps[deaths <= month]), 0)
  # Only these numbers are saved: a fitted coxph object would carry the patients' outcomes along.
  saveRDS(list(terms = terms, weights = weights, months = months, hazard = hazard), "model.rds")
}

predict <- function() {
  model <- readRDS("model.rds")
  rows <- read("/input/features.csv")
  risk <- drop(design(rows, model$terms) %*% model$weights)
  curves <- exp(-outer(exp(pmin(risk, 50)), model$hazard))
  colnames(curves) <- paste0("survival_", model$months)
  predictions <- data.frame(id = rows$id, binary = 1 - curves[, ncol(curves)], risk, curves)
  write.csv(predictions, "/output/predictions.csv", row.names = FALSE)
}

switch(commandArgs(TRUE)[1], train = train(), predict = predict())
