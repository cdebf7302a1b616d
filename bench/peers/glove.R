# Trains rsparse's GloVe on given counts, and prints the time and the last epoch's loss as JSON.
arguments <- commandArgs(trailingOnly = TRUE)
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), ncol = 3)
words <- as.integer(max(table[, 1]) + 1)
suppressMessages(library(Matrix))
# Loading rsparse resets its logger, so that comes first.
invisible(loadNamespace("rsparse"))
counts <- new("dgTMatrix", i = as.integer(table[, 1]), j = as.integer(table[, 2]), x = table[, 3], Dim = c(words, words))
lgr::get_logger("rsparse")$set_threshold("off")

set.seed(0)
start <- function(size) (runif(size) - 0.5) / 75
vectors <- function() matrix(start(75 * words), nrow = 75)
init <- list(w_i = vectors(), b_i = start(words), w_j = vectors(), b_j = start(words))
model <- rsparse::GloVe$new(rank = 75, x_max = 100, learning_rate = 0.05, init = init)
took <- system.time(model$fit_transform(counts, n_iter = as.integer(arguments[2]), n_threads = as.integer(arguments[3])))
loss <- tail(model$get_history()$cost_history, 1)
cat(sprintf('{"seconds": %f, "pairs": %d, "loss": %f}\n', took[["elapsed"]], nrow(table), loss))
