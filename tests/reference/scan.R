# Writes scan.json: logistf's full refit for each feature of the corpora in scan.py, and tests within strata.
# Run it in this folder, with the project's `python` on the path.
library(logistf)
tight <- logistf.control(maxit = 2000, xconv = 1e-9, gconv = 1e-9, lconv = 1e-9)
tight_profile <- logistpl.control(maxit = 2000, xconv = 1e-8, lconv = 1e-8)

refits <- function(name) {
  corpus <- read.csv(pipe(paste("python scan.py", name)), check.names = FALSE)
  features <- grep("^w_", names(corpus), value = TRUE)
  sapply(features, simplify = FALSE, function(feature) {
    rows <- cbind(word = corpus[[feature]], corpus[setdiff(names(corpus), features)])
    fit <- logistf(y ~ ., rows, control = tight, plcontrol = tight_profile, plconf = 2)
    x <- model.matrix(y ~ ., rows)
    null <- logistf:::logistf.fit(x, rows$y, control = tight, modcontrol = logistf.mod.control(terms.fit = seq_len(ncol(x))[-2]))
    list(estimate = fit$coefficients[[2]], std_error = sqrt(fit$var[2, 2]), conf_low = fit$ci.lower[[2]],
         conf_high = fit$ci.upper[[2]], lr = 2 * (fit$loglik[["full"]] - null$loglik), p_value = fit$prob[[2]])
  })
}

rare <- array(c(3, 20, 1, 40, 0, 9, 2, 30, 4, 11, 0, 25), c(2, 2, 3))
three <- array(c(13, 20, 11, 40, 9, 9, 12, 30, 24, 11, 10, 25), c(2, 3, 2))
jsonlite::write_json(
  list(firth = sapply(c("papers", "states", "large", "tweets"), refits, simplify = FALSE),
       rare = list(table = rare, p = mantelhaen.test(rare, exact = TRUE)$p.value),
       three = list(table = three, chi2 = mantelhaen.test(three)$statistic[[1]], p = mantelhaen.test(three)$p.value)),
  "scan.json", digits = NA, auto_unbox = TRUE, pretty = TRUE
)
