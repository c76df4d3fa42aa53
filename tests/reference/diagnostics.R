# Writes diagnostics.json: car's GVIF, R's influence measures and Rao's score tests. Run it in this folder.
suppressMessages({library(car); library(splines)})
tight <- glm.control(epsilon = 1e-14, maxit = 100)
some <- seq(1, 753, by = 15)
curve <- function(x) {
  knots <- quantile(x, c(0.05, 0.35, 0.65, 0.95), type = 1)
  ns(x, knots = knots[2:3], Boundary.knots = knots[c(1, 4)])
}
rao <- function(fit, x) {
  data <- fit$data
  data$bend <- curve(x)
  anova(fit, update(fit, . ~ . + bend, data = data), test = "Rao")$Rao[2]
}
mroz <- transform(Mroz, kids = factor(pmin(k618, 3)), w = 1 + seq_along(age) %% 3)
fit <- glm(lfp ~ age + wc * kids + lwg + inc, binomial, mroz, control = tight)
out <- list(
  gvif = as.list(suppressMessages(vif(fit))[, 1]), leverage = unname(hatvalues(fit)[some]),
  cook = unname(cooks.distance(fit)[some]), calibration = rao(fit, predict(fit)),
  linearity = lapply(mroz[c("age", "lwg", "inc")], rao, fit = fit)
)
fit <- glm(lfp ~ age + wc + inc, quasibinomial, mroz, weights = w / mean(w), control = tight)
out$weighted <- list(leverage = unname(hatvalues(fit)[some]), cook = unname(cooks.distance(fit, dispersion = 1)[some]))

wvs <- transform(WVS, age = age / 10)
fit <- MASS::polr(poverty ~ country + gender + age + religion, wvs, Hess = TRUE, control = list(reltol = 1e-16))
out$ordinal_gvif <- as.list(vif(fit)[, 1])
nominal <- ordinal::nominal_test(ordinal::clm(poverty ~ country + gender + age + religion, data = wvs))
out$nominal_lr <- as.list(setNames(nominal$LRT[-1], rownames(nominal)[-1]))
jsonlite::write_json(out, "diagnostics.json", digits = I(10), auto_unbox = TRUE)
