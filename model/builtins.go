package model

import (
	"go.starlark.net/starlark"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
)

// A family is a distribution of a script. Its constructor is chosen by the
// keyword of its last argument; see [newBuiltin] for the slots.
type family struct {
	slots    []string
	defaults []float64 // of the last slots, which are then optional
	build    func(keyword string, args []expr.Expr) factor.Factor
}

var families = map[string]family{
	"normal": {slots: []string{"mean|mu|loc", "=var|sd|cov|precision|sigma"}, build: func(keyword string, a []expr.Expr) factor.Factor {
		switch keyword {
		case "var":
			return factor.Normal(a[0], a[1])
		case "cov":
			return factor.NormalCov(a[0], a[1])
		case "precision":
			return factor.NormalPrecision(a[0], a[1])
		}
		return factor.NormalSD(a[0], a[1])
	}},
	"uniform": {slots: []string{"low", "high"}, build: func(_ string, a []expr.Expr) factor.Factor {
		return factor.Uniform(a[0], a[1])
	}},
	"half_cauchy": {slots: []string{"scale"}, build: func(_ string, a []expr.Expr) factor.Factor {
		return factor.HalfCauchy(a[0])
	}},
	"gamma": {slots: []string{"shape|alpha|a", "rate|scale|beta|b"}, build: func(keyword string, a []expr.Expr) factor.Factor {
		return factor.Gamma(a[0], rateOf(keyword, a[1]))
	}},
	"exponential": {slots: []string{"rate|scale|mean"}, build: func(keyword string, a []expr.Expr) factor.Factor {
		return factor.Exponential(rateOf(keyword, a[0]))
	}},
	"beta": {slots: []string{"alpha|a", "beta|b"}, build: func(_ string, a []expr.Expr) factor.Factor {
		return factor.Beta(a[0], a[1])
	}},
	"lognormal": {slots: []string{"mean|mu", "sd|var|sigma"}, build: func(keyword string, a []expr.Expr) factor.Factor {
		if keyword == "var" {
			return factor.LogNormal(a[0], expr.Sqrt(a[1]))
		}
		return factor.LogNormal(a[0], a[1])
	}},
	"student_t": {slots: []string{"df|nu", "mean|loc|location|mu", "scale|sigma"}, defaults: []float64{0, 1}, build: func(_ string, a []expr.Expr) factor.Factor {
		return factor.StudentT(a[0], a[1], a[2])
	}},
	"bernoulli": {slots: []string{"=p|logit|probit"}, build: func(keyword string, a []expr.Expr) factor.Factor {
		switch keyword {
		case "logit":
			return factor.BernoulliLogit(a[0])
		case "probit":
			return factor.BernoulliProbit(a[0])
		}
		return factor.Bernoulli(a[0])
	}},
	"binomial": {slots: []string{"n", "=p|logit"}, build: func(keyword string, a []expr.Expr) factor.Factor {
		if keyword == "logit" {
			return factor.BinomialLogit(a[0], a[1])
		}
		return factor.Binomial(a[0], a[1])
	}},
	"poisson": {slots: []string{"=rate|log_rate"}, build: func(keyword string, a []expr.Expr) factor.Factor {
		if keyword == "log_rate" {
			return factor.PoissonLog(a[0])
		}
		return factor.Poisson(a[0])
	}},
}

func rateOf(keyword string, x expr.Expr) expr.Expr {
	if keyword == "scale" || keyword == "mean" {
		return expr.Div(expr.Const(1), x)
	}
	return x
}

// builtins returns every name that a script starts with, beyond Starlark's own.
func (s *script) builtins() starlark.StringDict {
	names := functions()
	define := func(name string, required int, call func(arguments) (starlark.Value, error), slots ...string) {
		names[name] = newBuiltin(name, slots, required, call)
	}
	for name, f := range families {
		slots := append(append([]string{"name"}, f.slots...), "=observed", "=dim")
		define(name, 1+len(f.slots)-len(f.defaults), named(func(variable string, a arguments) (starlark.Value, error) {
			return s.distribution(name, &f, variable, &a)
		}), slots...)
	}
	define("flat", 1, named(s.flat), "name", "dim", "=observed")
	define("categorical", 2, named(s.categorical), "name", "probs|p", "given", "states", "=observed")
	define("dirichlet", 2, named(s.dirichlet), "name", "alpha", "=observed")
	define("samples", 2, named(s.samples), "name", "path", "=observed")
	define("derived", 2, named(s.derived), "name", "expr")
	define("between", 1, s.between, "expr", "low", "high")
	define("potential", 1, s.potential, "expr")
	define("setting", 2, s.setting, "name", "default")
	define("param", 2, s.param, "name", "start", "positive", "=low", "=high")
	names["ratio"] = starlark.NewBuiltin("ratio", s.ratio)
	names["range"] = starlark.NewBuiltin("range", boundedRange)
	names["enumerate"], names["zip"] = s.lazily("enumerate"), s.lazily("zip")
	names["data"] = dataValue{s: s}
	for _, name := range []string{"bool", "any", "all"} {
		names[name] = s.truthTaker(name)
	}
	return names
}
