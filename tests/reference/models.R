# Writes models.json: Rscript tests/reference/models.R. models.py fits the same cases with lrstats.
suppressMessages({
  library(car); library(sandwich); library(survey); library(logistf); library(ordinal); library(nnet)
  library(splines); library(jsonlite)
})
invisible(Sys.setlocale("LC_COLLATE", "C"))
tight <- glm.control(epsilon = 1e-14, maxit = 100)
sorted <- function(d) as.data.frame(lapply(d, function(v) if (is.factor(v)) factor(as.character(v)) else v))
# glm's covariance lags one iteration behind its weights, so it is run again from its own answer.
logit <- function(formula, d, ...) {
  first <- do.call(glm, list(formula, binomial, d, control = tight, ...))
  do.call(glm, list(formula, binomial, d, control = tight, start = coef(first), ...))
}
errors <- function(v) sqrt(diag(v))
basics <- function(m) {
  lr <- Anova(m, test.statistic = "LR"); wald <- Anova(m, test.statistic = "Wald")
  list(coef = coef(m), se = errors(vcov(m)), p = coef(summary(m))[, 4], loglik = c(logLik(m)), aic = AIC(m),
       df = lr$Df, lr = lr[[1]], lr_p = lr[[3]], wald = wald$Chisq, wald_p = wald[[3]],
       overall = m$null.deviance - m$deviance)
}
# One weight has an exact F test; several need the saddlepoint.
by_term <- function(m, df) {
  terms <- attr(terms(m), "term.labels")
  counts <- tabulate(attr(model.matrix(m), "assign"), length(terms))
  test <- function(i, ...) regTermTest(m, reformulate(terms[i]), df = df, ...)$p
  list(wald_p = sapply(seq_along(terms), test), lr_p = sapply(seq_along(terms), function(i)
    test(i, method = "LRT", lrt.approximation = if (counts[i] == 1) "satterthwaite" else "saddlepoint")))
}
design_based <- function(formula, design, df = degf(design)) {
  fit <- function(...) do.call(svyglm, list(formula, design, family = quasibinomial, control = tight, ...))
  m <- fit()
  again <- fit(start = coef(m))
  m[c("cov.unscaled", "naive.cov")] <- again[c("cov.unscaled", "naive.cov")]
  c(list(coef = coef(m), se = errors(vcov(m)), p = 2 * pt(-abs(coef(m) / errors(vcov(m))), df)), by_term(m, df))
}
profile_bounds <- function(m) {
  x <- model.matrix(m)
  sapply(seq_len(ncol(x)), function(j) sapply(c(-1, 1), function(side) {
    excess <- function(b) glm.fit(x[, -j], m$y, offset = b * x[, j], family = binomial(), control = tight)$deviance -
      m$deviance - qchisq(0.95, 1)
    uniroot(excess, coef(m)[j] + side * c(0.5, 4) * errors(vcov(m))[j], tol = 1e-13)$root
  }))
}

mroz <- sorted(carData::Mroz); births <- MASS::birthwt; arrests <- sorted(carData::Arrests)
bacteria <- sorted(MASS::bacteria); ces <- sorted(carData::CES11); beps <- sorted(carData::BEPS)
titanic <- sorted(carData::TitanicSurvival); wvs <- sorted(carData::WVS); housing <- sorted(MASS::housing)
data("PetersenCL"); petersen <- transform(PetersenCL, up = as.integer(y > 0))
ces$unit <- ces$id %% 7
housing$Sat <- factor(housing$Sat, c("Low", "Medium", "High"), ordered = TRUE)
wvs$poverty <- factor(wvs$poverty, c("Too Little", "About Right", "Too Much"), ordered = TRUE)
out <- list()

labour <- lfp ~ k5 + k618 + age + wc + hc + lwg + inc
m <- logit(labour, mroz)
out$mroz <- basics(m)
link <- predict(m, mroz[1:5, ], se.fit = TRUE)
out$mroz_predictions <- list(estimate = plogis(link$fit), conf_low = plogis(link$fit - qnorm(0.975) * link$se.fit))
out$mroz_hypothesis <- list(statistic = linearHypothesis(m, c("k5 = 2 * k618", "wcyes + hcyes = 1"))$Chisq[2])
bounds <- profile_bounds(m)
out$mroz_profile <- list(conf_low = bounds[1, ], conf_high = bounds[2, ])
for (type in c("HC0", "HC1", "HC3")) out[[paste0("mroz_", type)]] <- list(se = errors(vcovHC(m, type)))
out$mroz_robust <- design_based(labour, suppressWarnings(svydesign(~1, data = mroz)), Inf)
out$mroz_offset <- basics(logit(lfp ~ k5 + age + wc + offset(lwg), mroz))
out$mroz_curves <- basics(logit(lfp ~ poly(age, 3) + bs(inc, df = 5) + ns(lwg, df = 3) + scale(k618), mroz))
out$births_interactions <- basics(logit(low ~ age * smoke + factor(race) * smoke + log(lwt) + I(ptl > 0), births))
out$arrests_three_way <- basics(logit(released ~ colour * sex * age + factor(year) + checks + I(checks^2), arrests))
out$titanic_missing <- basics(logit(survived ~ sex * passengerClass + age, titanic))
out$housing_frequencies <- basics(logit(I(Sat == "High") ~ Infl + Type + Cont, housing[rep(1:72, housing$Freq), ]))

m <- logit(y ~ trt + week + hilo, bacteria)
out$bacteria_CR1 <- design_based(y ~ trt + week + hilo, suppressWarnings(svydesign(~ID, data = bacteria)))
out$bacteria_CR1$se <- errors(vcovCL(m, ~ID, type = "HC0"))
m <- logit(up ~ x, petersen)
out$petersen_two_way <- list(se = errors(vcovCL(m, ~ firm + year, type = "HC0")))
m <- logit(y ~ trt + factor(week), bacteria)
out$bacteria_two_way_repaired <- list(se = errors(vcovCL(m, ~ ID + week, type = "HC0", fix = TRUE)))

attitudes <- abortion ~ importance + gender + education + urban
out$ces_weights <- design_based(attitudes, svydesign(~1, weights = ~weight, data = ces))
stratified <- svydesign(~1, strata = ~province, weights = ~weight, data = ces)
out$ces_strata <- design_based(attitudes, stratified)
out$ces_strata_subset <- design_based(abortion ~ importance + gender, subset(stratified, urban == "rural"))
staged <- svydesign(~unit, strata = ~province, weights = ~weight, data = ces, nest = TRUE)
out$ces_units <- design_based(attitudes, staged)
out$ces_units_subset <- design_based(abortion ~ gender + urban, subset(staged, education == "higher"))

firth <- function(formula, d) {
  exact <- logistf.control(maxit = 1000, lconv = 1e-13, gconv = 1e-11, xconv = 1e-11)
  m <- do.call(logistf, list(formula, d, control = exact,
                             plcontrol = logistpl.control(maxit = 10000, lconv = 1e-11, xconv = 1e-11)))
  terms <- attr(model.matrix(formula, d), "assign")
  ratios <- sapply(seq_len(max(terms)), function(t)
    2 * diff(logistftest(m, test = which(terms == t), control = exact)$loglik))
  list(coef = coef(m), se = errors(m$var), p = m$prob, conf_low = m$ci.lower, conf_high = m$ci.upper,
       lr = abs(ratios), overall = 2 * abs(diff(m$loglik)))
}
out$births_firth <- firth(low ~ age + lwt + factor(race) + smoke + ht, births)
out$births_firth_separated <- firth(low ~ lwt + factor(ptl) + factor(ftv), births)

softmax <- function(formula, d, ...) {
  m <- do.call(multinom, list(formula, d, Hess = TRUE, reltol = 1e-16, abstol = 0, maxit = 5000, trace = FALSE, ...))
  list(coef = c(t(coef(m))), se = errors(solve(m$Hessian)), loglik = c(logLik(m)), lr = Anova(m)[[1]],
       probabilities = c(fitted(m)[1:3, ]))
}
out$beps_multinomial <- softmax(vote ~ scale(age) + Blair + Hague + gender + scale(Europe) * political.knowledge, beps)
out$housing_multinomial <- softmax(factor(as.character(Sat)) ~ Infl + Type + Cont, housing, weights = housing$Freq)

ordered <- function(formula, d, ...) {
  m <- do.call(clm, list(formula, data = d, control = list(gradTol = 1e-10), ...))
  slopes_first <- c(names(m$beta), names(m$alpha))
  list(coef = coef(m)[slopes_first], se = errors(vcov(m))[slopes_first], loglik = c(logLik(m)),
       lr = drop1(m, test = "Chisq")$LRT[-1], probabilities = c(predict(m, d[1:3, all.vars(formula)[-1]])$fit))
}
out$wvs_ordinal <- ordered(poverty ~ religion + degree + country + age + gender, wvs)
out$housing_ordinal <- ordered(Sat ~ Infl + Type + Cont, housing, weights = housing$Freq)
ces$importance <- factor(ces$importance, c("not", "notvery", "somewhat", "very"), ordered = TRUE)
m <- svyolr(importance ~ gender + urban + abortion, svydesign(~unit, strata = ~province, weights = ~I(weight / mean(weight)),
            data = ces, nest = TRUE), control = list(reltol = 1e-16, maxit = 5000))
out$ces_ordinal_survey <- list(coef = coef(m), se = errors(vcov(m)))

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
writeLines(toJSON(lapply(out, lapply, function(v) unname(c(v))), digits = NA, pretty = TRUE), file.path(folder, "models.json"))
