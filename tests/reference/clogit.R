# Writes clogit.json: survival::clogit on the data of clogit.py.
# Run it in this folder, with the project's `python` on the path.
library(survival)
tight <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100)
load <- function(name) read.csv(pipe(paste("python clogit.py", name)))
exact <- function(formula, rows) clogit(formula, rows, method = "exact", control = tight)
summarise <- function(fit) {
  list(coef = unname(coef(fit)), vcov = unname(vcov(fit)), null_loglik = fit$loglik[1], loglik = fit$loglik[2],
       n = fit$n, aic = AIC(fit))
}
infert <- load("infert")
wagepan <- load("wagepan")
travel <- load("travel")
fits <- list(
  infert = exact(case ~ spontaneous + induced + strata(stratum), infert),
  pooled = exact(case ~ factor(spontaneous) + induced + strata(pooled.stratum), infert),
  wagepan = exact(union ~ married + lwage + factor(year) + strata(nr), wagepan),
  bacteria = exact(I(y == "y") ~ week + I(week^2) + strata(ID), load("bacteria")),
  travel = exact(I(choice == "yes") ~ mode + wait + gcost + strata(individual), travel),
  anger = exact(I(r2 == "Y") ~ btype + situ * mode + strata(id), load("anger")),
  large = exact(y ~ x + z + offset(shift) + strata(group), load("large"))
)

# Type II likelihood ratios, and a profile interval by its definition.
height <- function(terms) exact(reformulate(c(terms, "strata(nr)"), "union"), wagepan)$loglik[2]
additive <- height(c("married", "lwage", "factor(year)"))
ratios <- 2 * c(
  additive - height(c("lwage", "factor(year)")), additive - height(c("married", "factor(year)")),
  height("married * lwage + factor(year)") - c(height("married * lwage"), additive)
)
excess <- function(value) {
  infert$fixed <- value * infert$spontaneous
  2 * (fits$infert$loglik[2] - exact(case ~ induced + offset(fixed) + strata(stratum), infert)$loglik[2]) - qchisq(0.95, 1)
}
profile <- c(uniroot(excess, c(0, 2), tol = 1e-12)$root, uniroot(excess, c(2, 4), tol = 1e-12)$root)

# survival has no sandwich for the exact method, but with one event a group Breslow's likelihood is the same.
sandwich <- function(by) {
  travel$by <- by
  unname(vcov(coxph(Surv(rep(1, 840), choice == "yes") ~ mode + wait + gcost + strata(individual), travel,
                    cluster = by, ties = "breslow", control = tight)))
}
jsonlite::write_json(
  list(fits = lapply(fits, summarise), ratios = ratios, profile = profile,
       by_group = sandwich(travel$individual), by_income = sandwich(travel$income)),
  "clogit.json", digits = NA, auto_unbox = TRUE
)
