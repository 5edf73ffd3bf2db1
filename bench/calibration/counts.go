package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// counts are Poisson or binomial readings, of rates that vary by group or with a covariate.
func counts(s *script) oracle {
	switch s.choose("gamma-Poisson", "beta-binomial", "regression", "normal effects") {
	case "gamma-Poisson":
		return gammaPoisson(s)
	case "beta-binomial":
		return betaBinomial(s)
	case "regression":
		return countRegression(s)
	}
	return normalEffects(s)
}

// lognormal declares a lognormal variable. The axis runs over its logarithm.
func (s *script) lognormal(name string, median, sd float64) axis {
	s.prior("%s = lognormal(%[1]q, %v, %v)", name, math.Log(median), sd)
	return axis{name, around(math.Log(median), sd/4, 40), distuv.Normal{Mu: math.Log(median), Sigma: sd}.LogProb, math.Exp}
}

// gammaPoisson is λᵢ ~ Gamma(a, b) and yᵢ ~ Poisson(λᵢ·exposure).
func gammaPoisson(s *script) oracle {
	shape, exposure := pick(s, 0.5, 2, 20), pick(s, 0.5, 5, 1000)/s.unit
	y := make([]float64, s.size)
	for i := range y {
		rate := distuv.Gamma{Alpha: shape, Beta: shape / s.unit, Src: s}.Rand()
		y[i] = distuv.Poisson{Lambda: rate * exposure, Src: s}.Rand()
	}
	s.column("y", y)
	a, b := s.lognormal("a", 2, 1.5), s.lognormal("b", 2/s.unit, 1.5)
	rate := pick(s, `gamma("rate[%d]" % i, a, b)`, `gamma("rate[%d]" % i, a, scale = 1 / b)`)
	s.each(fmt.Sprintf(`poisson("y[%%d]" %% i, rate = %s * %v, observed = y[i])`, rate, exposure))

	given := func(u, v float64) (float64, []law) {
		a, b := math.Exp(u), math.Exp(v)
		logP := -float64(len(y)) * (lgamma(a) + a*math.Log1p(exposure/b))
		for _, k := range y {
			logP += lgamma(a+k) - lgamma(k+1) - k*math.Log1p(b/exposure)
		}
		return logP, []law{distuv.Gamma{Alpha: a + y[0], Beta: b + exposure}}
	}
	return func() answer { return quadrature(a, b, given, "rate[0]") }
}

// betaBinomial is pᵢ ~ Beta(m·k, (1 − m)·k) and yᵢ ~ Binomial(trials, pᵢ).
func betaBinomial(s *script) oracle {
	trials, truth := pick(s, 5.0, 50, 2000), distuv.Beta{Alpha: pick(s, 0.5, 3), Beta: pick(s, 1.0, 30), Src: s}
	y := make([]float64, s.size)
	for i := range y {
		y[i] = distuv.Binomial{N: trials, P: truth.Rand(), Src: s}.Rand()
	}
	s.column("y", y)
	m, k := s.beta("m", 1, 1), s.lognormal("k", 10, 1.5)
	s.each(`p = beta("p[%d]" % i, m * k, (1 - m) * k)`, fmt.Sprintf(`binomial("y[%%d]" %% i, %v, p = p, observed = y[i])`, trials))

	given := func(u, v float64) (float64, []law) {
		a, b := sigmoid(u)*math.Exp(v), sigmoid(-u)*math.Exp(v)
		logP := -float64(len(y)) * (lbeta(a, b) + math.Log(trials+1))
		for _, k := range y {
			logP += lbeta(a+k, b+(trials-k)) - lbeta(k+1, trials-k+1)
		}
		return logP, []law{distuv.Beta{Alpha: a + y[0], Beta: b + (trials - y[0])}}
	}
	return func() answer { return quadrature(m, k, given, "p[0]") }
}

// A link is a way to read a real number η.
type link struct {
	call    string // a format for the statement that observes y[i], given η
	draw    func(eta float64) float64
	logProb func(y float64) func(eta float64) float64
}

// link picks Poisson counts of log rate η, or binomial ones of logit η.
func (s *script) link() link {
	if s.choose("Poisson", "binomial") == "Poisson" {
		return link{
			`poisson("y[%%d]" %% i, ` + pick(s, "log_rate = %s", "rate = exp(%s)") + ", observed = y[i])",
			func(eta float64) float64 { return distuv.Poisson{Lambda: math.Exp(eta), Src: s}.Rand() },
			func(y float64) func(float64) float64 {
				logFactorial := lgamma(y + 1)
				return func(eta float64) float64 { return y*eta - math.Exp(eta) - logFactorial }
			},
		}
	}
	n := pick(s, 1.0, 5, 20)
	return link{
		fmt.Sprintf(`binomial("y[%%%%d]" %%%% i, %v, %s, observed = y[i])`, n, pick(s, "logit = %s", "p = sigmoid(%s)")),
		func(eta float64) float64 { return distuv.Binomial{N: n, P: sigmoid(eta), Src: s}.Rand() },
		func(y float64) func(float64) float64 {
			logWays := combin.LogGeneralizedBinomial(n, y)
			return func(eta float64) float64 { return y*eta - n*softplus(eta) + logWays }
		},
	}
}

// countRegression has η = a + b·x. A steep slope on few rows separates the outcomes.
func countRegression(s *script) oracle {
	l, slope := s.link(), pick(s, 0, 0.5, 2)/s.unit
	x := s.normals(min(s.size, 1000), s.unit*pick(s, 0.0, 2), s.unit)
	y := make([]float64, len(x))
	for i := range y {
		y[i] = l.draw(slope*x[i] - 1)
	}
	s.column("x", x)
	s.column("y", y)
	wide := pick(s, 2.5, 10, 100)
	a, b := s.normal("a", 0, wide), s.normal("b", 0, wide/s.unit)
	s.each(fmt.Sprintf(l.call, "a + b * x[i]"))

	logProbs := make([]func(float64) float64, len(y))
	for i := range y {
		logProbs[i] = l.logProb(y[i])
	}
	given := func(a, b float64) (logP float64, _ []law) {
		for i := range y {
			logP += logProbs[i](a + b*x[i])
		}
		return logP, nil
	}
	return func() answer { return quadrature(a, b, given) }
}

// normalEffects has ηᵢ ~ N(μ, τ²). Each distinct count's effect is integrated on a grid of its standard score.
func normalEffects(s *script) oracle {
	l, y := s.link(), s.normals(max(s.size, 8), pick(s, -1.0, 1), pick(s, 0, 0.3, 1))
	for i, eta := range y {
		y[i] = l.draw(eta)
	}
	s.column("y", y)
	s.prior(`tau = normal("tau", 0, sd = 1)` + "\nbetween(tau, low = 0)")
	mu, tau := s.normal("mu", 0, 2), axis{"tau", span(13, 0, 6), distuv.UnitNormal.LogProb, identity}
	s.line("eta = [%s for i in range(len(y))]", s.latent("eta", "mu", scale{sd: "tau", argument: "sd = tau"}))
	s.each(fmt.Sprintf(l.call, "eta[i]"))
	name := s.report("eta", 0)

	values, repeats := union(y), map[float64]float64{}
	for _, k := range y {
		repeats[k]++
	}
	z := span(201, -7, 7)
	given := func(mu, tau float64) (logP float64, laws []law) {
		etas, density := make([]float64, len(z)), make([]float64, len(z))
		for _, k := range values {
			logProb := l.logProb(k)
			for j := range z {
				etas[j] = mu + max(tau, 1e-9)*z[j]
				density[j] = math.Exp(logProb(etas[j]) - z[j]*z[j]/2)
			}
			logP += repeats[k] * math.Log(integrate.Trapezoidal(z, density)/math.Sqrt(2*math.Pi))
			if k == y[0] {
				laws = []law{tabulate(etas, density)}
			}
		}
		return logP, laws
	}
	return func() answer { return quadrature(mu, tau, given, name) }
}
