# Writes delong.json: two correlated ROC curves, with ties, and pROC's DeLong results. Run it in this folder.
set.seed(1)
gold <- rbinom(400, 1, 0.35)
common <- rnorm(400)
a <- round(plogis(1.5 * gold + 0.7 * common + 0.7 * rnorm(400) - 1), 2)
b <- round(3 * (1.25 * gold + 0.7 * common + 0.7 * rnorm(400)) + 50, 1)
curves <- lapply(list(a, b), function(x) pROC::roc(gold, x, direction = "<", quiet = TRUE))
test <- pROC::roc.test(curves[[1]], curves[[2]], method = "delong")
jsonlite::write_json(
  list(gold = gold, a = a, b = b, auc = unname(test$estimate), variance = pROC::var(curves[[1]]),
       p = test$p.value, interval = as.numeric(test$conf.int), interval_a = as.numeric(pROC::ci.auc(curves[[1]]))[-2]),
  "delong.json", digits = NA, auto_unbox = TRUE
)
