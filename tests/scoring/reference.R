# Prints the metrics of the CSV file named on the command line, horizon 12, as R computes them.
suppressMessages({ library(survival); library(riskRegression) })
d <- read.csv(commandArgs(TRUE)[1])
h <- 12
harrell <- function(...) concordance(Surv(time, event) ~ risk, d, reverse = TRUE, ...)$concordance
values <- c(harrell(), harrell(ymax = h), harrell(ymax = h, timewt = "n/G2"))
# riskRegression drops a patient censored exactly at a time that it scores.
moved <- transform(d, time = ifelse(event == 0 & time == h, h + 1e-6, time))
s <- Score(list(moved$binary), Surv(time, event) ~ 1, moved, times = h, null.model = FALSE,
           se.fit = FALSE)
cat(sprintf("%.15f", c(s$AUC$score$AUC, values, s$Brier$score$Brier)))
