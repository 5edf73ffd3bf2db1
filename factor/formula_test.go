package factor_test

import (
	"maps"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/fixture"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

func init() { fixture.SeedRapid() }

// A number has a scale, over which the factor is smooth in it. That of a count or a state is 0.
type number struct{ value, scale float64 }

// A trial draws the arguments of one factor, and a point for it.
type trial struct {
	*rapid.T
	out, inputs []number
	params      map[*expr.Param]number
}

func (t *trial) between(low, high float64) float64 {
	const steps = 1000
	return low + (high-low)*float64(rapid.IntRange(0, steps).Draw(t.T, "step"))/steps
}

func (t *trial) real() number     { return number{t.between(-4, 4), 1} }
func (t *trial) wide() number     { return number{t.between(-30, 30), 1} }
func (t *trial) moderate() number { return number{t.between(1, 3), 1} }
func (t *trial) whole(n int) number {
	return number{float64(rapid.IntRange(0, n).Draw(t.T, "whole")), 0}
}
func (t *trial) nearZero() float64      { return math.Pow(10, t.between(-9, 0)) }
func (t *trial) positive() number       { x := 20 * t.nearZero(); return number{x, x} }
func (t *trial) at(out ...number)       { t.out = out }
func (t *trial) flip(label string) bool { return rapid.Bool().Draw(t.T, label) }

func (t *trial) chance() number {
	x := t.nearZero() / 2
	if t.flip("near 1") {
		return number{1 - x, x}
	}
	return number{x, x}
}

// arg returns the number as an input, a parameter or a constant.
func (t *trial) arg(n number) expr.Expr {
	if t.flip("input") {
		return t.input(n)
	}
	return t.fixed(n)
}

func (t *trial) input(n number) expr.Expr {
	t.inputs = append(t.inputs, n)
	return expr.Arg(len(t.inputs), 1)
}

func (t *trial) state(states int) expr.Expr {
	t.inputs = append(t.inputs, t.whole(states-1))
	return expr.Choice(len(t.inputs), states)
}

// fixed returns the number as a constant, or as a parameter that starts elsewhere.
func (t *trial) fixed(n number) expr.Expr {
	if t.flip("constant") {
		return c(n.value)
	}
	p := expr.NewParam("p", n.value+n.scale/8)
	if n.value > 0 && t.flip("positive") {
		p = expr.PositiveParam("p", p.Start())
	}
	t.params[p] = n
	return p
}

func normalised(weights ...expr.Expr) expr.Expr {
	return expr.Div(expr.Stack(weights...), expr.Sum(expr.Stack(weights...)))
}

// cov returns a 2×2 covariance.
func (t *trial) cov() expr.Expr {
	cross := t.arg(number{t.between(-0.7, 0.7), 0.2})
	return expr.Stack(t.arg(t.moderate()), cross, cross, t.arg(t.moderate()))
}

func (t *trial) mean() expr.Expr {
	mean := expr.Add(t.arg(t.real()), expr.Mul(t.arg(t.real()), t.arg(t.real())))
	if t.flip("curved") {
		return expr.Sin(mean)
	}
	return mean
}

// of returns a maker of the distribution f on one argument.
func of(f func(expr.Expr) factor.Factor, out, arg func(*trial) number) maker {
	return func(t *trial) factor.Factor {
		t.at(out(t))
		return f(t.arg(arg(t)))
	}
}

// of2 is like of, for two arguments.
func of2(f func(a, b expr.Expr) factor.Factor, out, a, b func(*trial) number) maker {
	return func(t *trial) factor.Factor {
		t.at(out(t))
		return f(t.arg(a(t)), t.arg(b(t)))
	}
}

// on returns a maker of a factor that has no arguments.
func on(f factor.Factor, coordinates ...func(*trial) number) maker {
	return func(t *trial) factor.Factor {
		for _, draw := range coordinates {
			t.out = append(t.out, draw(t))
		}
		return f
	}
}

type maker func(*trial) factor.Factor

func upTo(n int) func(*trial) number { return func(t *trial) number { return t.whole(n) } }

func makers() map[string]maker {
	anywhere, wide, positive, chance := (*trial).real, (*trial).wide, (*trial).positive, (*trial).chance
	seven := func(*trial) number { return number{7, 0} }
	cov, ones := mat.NewSymDense(2, []float64{2, 0.6, 0.6, 1}), mat.NewSymDense(2, []float64{1, 2, 2, 4})
	column := mat.NewDense(2, 1, []float64{1, -2})
	return map[string]maker{
		"normal":           of2(factor.Normal, anywhere, anywhere, positive),
		"normal sd":        of2(factor.NormalSD, anywhere, anywhere, positive),
		"normal precision": of2(factor.NormalPrecision, anywhere, anywhere, positive),
		"gamma":            of2(factor.Gamma, positive, positive, positive),
		"beta":             of2(factor.Beta, chance, positive, positive),
		"log-normal":       of2(factor.LogNormal, positive, anywhere, positive),
		"half-Cauchy":      of(factor.HalfCauchy, positive, positive),
		"exponential":      of(factor.Exponential, positive, positive),
		"Bernoulli":        of(factor.Bernoulli, upTo(1), chance),
		"logit":            of(factor.BernoulliLogit, upTo(1), wide),
		"probit":           of(factor.BernoulliProbit, upTo(1), wide),
		"binomial":         of2(factor.Binomial, upTo(7), seven, chance),
		"binomial logit":   of2(factor.BinomialLogit, upTo(7), seven, wide),
		"Poisson":          of(factor.Poisson, upTo(9), positive),
		"Poisson log":      of(factor.PoissonLog, upTo(9), wide),

		"matrices":          on(factor.LinearGaussian([]float64{1, 0}, cov, column), anywhere, anywhere, anywhere),
		"singular matrices": on(factor.LinearGaussian([]float64{1, 0}, ones, column), anywhere, anywhere, anywhere),
		"observation":       on(factor.Observation(2, 1, 3), anywhere, anywhere),
		"equal":             on(factor.Equal(1), anywhere, anywhere),
		"table":             on(factor.Table([]float64{1, 2, 0, 4, 5, 6}, 2, 3), upTo(1), upTo(2)),
		"equal states":      on(factor.EqualStates(3), upTo(2), upTo(2)),
		"Gaussian prior":    on(factor.Prior(must(belief.NewGaussian([]float64{1, 2}, cov))), anywhere, anywhere),
		"improper prior":    on(factor.Prior(must(belief.GaussianFromInformation([]float64{1, -1}, ones))), anywhere, anywhere),
		"flat prior":        on(factor.Prior(belief.NewFlat(1)), anywhere),
		"beta prior":        on(factor.Prior(must(belief.NewBeta(0.5, 3))), chance),
		"gamma prior":       on(factor.Prior(must(belief.NewGamma(0.5, 3))), positive),
		"state prior":       on(factor.Prior(must(belief.NewCategorical([]float64{1, 3}, nil))), upTo(1)),

		"Student-t": func(t *trial) factor.Factor {
			t.at(number{t.between(1, 4), 0.5})
			return factor.StudentT(t.arg(t.positive()), t.arg(number{t.between(-4, 0), 0.5}), t.arg(t.positive()))
		},
		"uniform": func(t *trial) factor.Factor {
			below, above := t.positive(), t.positive()
			t.at(number{0, min(below.scale, above.scale)})
			return factor.Uniform(t.arg(number{-below.value, below.scale}), t.arg(above))
		},
		"between": func(t *trial) factor.Factor { return factor.Between(t.input(t.chance()), t.arg(number{-1, 0.5}), c(1)) },
		"potential": func(t *trial) factor.Factor {
			return factor.Potential(expr.Stack(expr.Atan2(t.input(t.real()), t.arg(t.moderate())), expr.Pow(t.arg(t.positive()), t.arg(t.moderate()))))
		},
		"mixture": func(t *trial) factor.Factor {
			t.at(t.real())
			z := t.state(2)
			return factor.NormalSD(expr.Select(z, t.mean(), t.mean()), expr.Select(z, t.arg(t.moderate()), t.arg(t.moderate())))
		},
		"cov": func(t *trial) factor.Factor {
			t.at(t.real(), t.real())
			return factor.NormalCov(expr.Stack(t.mean(), t.arg(t.real())), t.cov())
		},
		"chances": func(t *trial) factor.Factor {
			t.at(t.whole(2))
			return factor.Categorical(normalised(t.arg(t.positive()), t.arg(t.positive()), t.arg(t.positive())))
		},
		"rows": func(t *trial) factor.Factor {
			t.at(t.whole(1), t.whole(1), t.whole(2))
			rows := []expr.Expr{expr.Vector(0, 1)}
			for range 5 {
				rows = append(rows, normalised(t.fixed(t.positive()), t.fixed(t.positive())))
			}
			return factor.Categorical(expr.Stack(rows...), 2, 3)
		},
		"function": func(t *trial) factor.Factor {
			t.at(t.real())
			return factor.Function(t.mean())
		},
		"generator": func(t *trial) factor.Factor {
			t.at(t.real())
			return factor.Generator(2, func(z expr.Expr) expr.Expr { return expr.Mul(t.mean(), expr.Sum(expr.Exp(z))) })
		},
		"a zero sd": func(t *trial) factor.Factor {
			t.at(t.real(), t.real())
			return factor.NormalSD(t.mean(), expr.Stack(c(0), t.arg(t.positive())))
		},
		"a zero variance": func(t *trial) factor.Factor {
			t.at(t.real(), t.real())
			return factor.Normal(t.mean(), expr.Mul(expr.Vector(1, 0), t.arg(t.positive())))
		},
		"a zero row": func(t *trial) factor.Factor {
			t.at(t.real(), t.real())
			return factor.NormalCov(t.mean(), expr.Stack(c(0), c(0), c(0), t.arg(t.positive())))
		},
		"a cov of rank 1": func(t *trial) factor.Factor {
			t.at(t.real(), t.real())
			return factor.NormalCov(expr.Exp(t.input(t.real())), expr.Mul(t.fixed(t.moderate()), expr.Vector(1, 2, 2, 4)))
		},
	}
}

// A taped formula is a factor's log-density, or else its output, on a tape.
type taped struct {
	*tape.Graph
	roots, leaves []tape.Node // the leaves are the coordinates, and then params
	params        []*expr.Param
}

func record(w factor.Formula) taped {
	t := taped{Graph: tape.New()}
	var values [][]tape.Node
	for _, in := range w.Inputs {
		values = append(values, t.Leaves(in.Dim))
	}
	r := expr.NewRecorder(t.Graph)
	if w.LogDensity != nil {
		t.roots = r.Record(expr.Sum(w.LogDensity), w.Inputs, values)
	} else {
		t.roots = r.Record(w.Output, w.Inputs, values)
	}
	t.leaves, t.params = append(slices.Concat(values...), r.Leaves...), r.Params
	return t
}

func (t taped) eval(nodes []tape.Node, at []float64) []float64 {
	return t.Compile(nodes, nil, t.leaves).Values(at)
}

func columns(x []float64) [][]float64 { return slices.Collect(slices.Chunk(x, 1)) }

// own returns what the factor itself makes of the values of the leaves: its log-density, or else its output.
func (t taped) own(f factor.Factor, singular bool, at []float64) []float64 {
	x, values := at[:len(at)-len(t.params)], expr.Values{}
	for i, p := range t.params {
		values[p] = at[len(x)+i]
	}
	if len(values) > 0 {
		f = must(f.(factor.Parametric).Bind(values))
	}
	if !singular {
		logF := []float64{0}
		f.(factor.Density).LogDensity(logF, columns(x))
		return logF
	}
	g, y := f.(factor.Generative), make([]float64, f.Ports()[0].Dim)
	noise := len(x) - g.NoiseDim()
	g.Push(columns(y), columns(x[len(y):noise]), columns(x[noise:]))
	return y
}

// slopes returns the derivatives of f in coordinate d, by a central difference of fourth order.
func slopes(f func([]float64) []float64, at []float64, d int, step float64) []float64 {
	step = math.Exp2(math.Floor(math.Log2(step))) // so that the points are evenly spaced
	rise := func(h float64) []float64 {
		below, above := slices.Clone(at), slices.Clone(at)
		below[d], above[d] = at[d]-h, at[d]+h
		y := f(above)
		vec.Sub(y, y, f(below))
		return y
	}
	sum := rise(2 * step)
	vec.AddScaled(sum, sum, -8, rise(step))
	vec.Affine(sum, -1/(12*step), sum, 0)
	return sum
}

func TestFormulasAndTheirGradients(t *testing.T) {
	all := makers()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			tr := &trial{T: t, params: map[*expr.Param]number{}}
			f := all[name](tr)
			w, ok := factor.FormulaOf(f)
			if !ok {
				t.Fatalf("it has no formula; its check gives %v", factor.Check(f))
			}
			checkFormula(tr, f, w)
		}))
	}
}

func checkFormula(t *trial, f factor.Factor, w factor.Formula) {
	rec := record(w)
	numbers := slices.Concat(t.out, t.inputs)
	for len(numbers)+len(rec.params) < len(rec.leaves) {
		numbers = append(numbers, t.real()) // noise
	}
	for _, p := range rec.params {
		numbers = append(numbers, t.params[p])
	}
	var at []float64
	for _, n := range numbers {
		at = append(at, n.value)
	}
	own := func(at []float64) []float64 { return rec.own(f, w.Output != nil, at) }
	for k, want := range own(at) {
		if got := rec.eval(rec.roots, at)[k]; !near(got, want, 1e-12*(1+math.Abs(want))) || math.IsInf(got, 0) != math.IsInf(want, 0) {
			t.Fatalf("at %v its formula gives %v, want %v", at, got, want)
		}
		for d, got := range rec.eval(rec.Gradient(rec.roots[k], rec.leaves), at) {
			scale := numbers[d].scale
			if scale == 0 || math.IsInf(want, 0) {
				continue
			}
			slope := slopes(own, at, d, 1e-3*scale)[k]
			if !near(got, slope, 1e-7*math.Abs(slope)+1e-9*(1+math.Abs(want))/scale) {
				t.Fatalf("at %v derivative %d is %v, want %v", at, d, got, slope)
			}
		}
	}
}

func TestGradientsAtTheEdge(t *testing.T) {
	y, p := expr.Arg(1, 1), expr.NewParam("p", 0)
	for name, test := range map[string]struct {
		f    factor.Factor
		at   []float64
		d    int
		want float64
	}{
		"a sure success":     {factor.Bernoulli(x), []float64{1, 1}, 1, 1},
		"a sure failure":     {factor.Bernoulli(p), []float64{0, 0}, 1, -1},
		"all successes":      {factor.Binomial(c(5), x), []float64{5, 1}, 1, 5},
		"no successes":       {factor.Binomial(c(5), x), []float64{0, 0}, 1, -5},
		"no rate":            {factor.Poisson(x), []float64{0, 0}, 1, -1},
		"a rate that is e⁻∞": {factor.PoissonLog(x), []float64{3, -800}, 1, 3},
		"a far logit":        {factor.BernoulliLogit(x), []float64{0, 800}, 1, -1},
		"no wait":            {factor.Exponential(x), []float64{0, 2}, 0, -2},
		"a gamma at 0":       {factor.Gamma(x, y), []float64{0, 1, 2}, 0, -2},
		"a beta at 0":        {factor.Beta(x, y), []float64{0, 1, 3}, 0, -2},
		"a beta at 1":        {factor.Beta(c(3), c(1)), []float64{1}, 0, 2},
		"a half-Cauchy at 0": {factor.HalfCauchy(x), []float64{0, 2}, 1, -0.5},
		"a uniform's end":    {factor.Uniform(x, y), []float64{1, 1, 3}, 1, 0.5},
		"a bound":            {factor.Between(x, c(0), nil), []float64{0}, 0, 0},
		"a zero chance":      {factor.Categorical(x2), []float64{1, 0, 1}, 1, -1},
		"a zero in a row":    {factor.Categorical(expr.Stack(p, expr.Sub(c(1), p))), []float64{1, 0}, 1, -1},
	} {
		w, _ := factor.FormulaOf(test.f)
		rec := record(w)
		if got := rec.eval(rec.Gradient(rec.roots[0], rec.leaves), test.at)[test.d]; !near(got, test.want, 1e-14) {
			t.Errorf("%s: the derivative is %v, want %v", name, got, test.want)
		}
	}
}

func TestDirichletFormula(t *testing.T) {
	b := must(belief.NewDirichlet([]float64{0.5, 1, 3}))
	w, ok := factor.FormulaOf(factor.Prior(b))
	if !ok || !w.Simplex {
		t.Fatalf("its formula is %v", w)
	}
	rec := record(w)
	for _, at := range [][]float64{{0.2, 0.3, 0.5}, {1e-9, 0.5 - 1e-9, 0.5}, {0.25, 0, 0.75}} {
		got := rec.eval(append(rec.Gradient(rec.roots[0], rec.leaves), rec.roots[0]), at)
		for d, want := range []float64{-0.5 / at[0], 0, 2 / at[2], b.LogProb(at)} {
			if !near(got[d], want, 1e-13*math.Abs(want)) {
				t.Errorf("at %v the gradient and the value are %v, and entry %d should be %v", at, got, d, want)
			}
		}
	}
}

func TestStructuralZerosAreSingular(t *testing.T) {
	square := expr.Mul(x, x)
	for name, f := range map[string]factor.Factor{
		"sd":       factor.NormalSD(expr.Vector(1, 2), expr.Stack(x, c(0))),
		"variance": factor.Normal(expr.Vector(1, 2), expr.Mul(square, expr.Vector(1, 0))),
		"cov":      factor.NormalCov(expr.Vector(1, 2), expr.Stack(square, c(0), c(0), c(0))),
	} {
		g := f.(factor.Generative)
		w, _ := factor.FormulaOf(f)
		if _, dense := f.(factor.Density); dense || g.NoiseDim() != 1 || w.Output == nil {
			t.Fatalf("%s: it has %d noises, and the formula %v", name, g.NoiseDim(), w)
		}
		y := make([]float64, 2)
		g.Push(columns(y), [][]float64{{3}}, [][]float64{{0.5}})
		if y[0] != 2.5 || y[1] != 2 {
			t.Errorf("%s: it pushes %v, want [2.5 2]", name, y)
		}
	}
}

func TestWhatHasNoFormula(t *testing.T) {
	v := expr.PositiveParam("v", 1)
	for name, f := range map[string]factor.Factor{
		"a Go function":                  factor.Custom(func(x []float64) float64 { return x[0] }, factor.Real("x", 1)),
		"a null space that might change": factor.NormalCov(x2, expr.Stack(v, c(1), c(1), c(1))),
	} {
		if _, ok := factor.FormulaOf(f); ok || factor.Check(f) != nil {
			t.Errorf("%s: it has a formula, or its check gives %v", name, factor.Check(f))
		}
	}
}

func TestBindKeepsTheNoisesRank(t *testing.T) {
	v := expr.NewParam("v", 1)
	for _, f := range []factor.Factor{factor.Normal(expr.Exp(x), v), factor.NormalCov(expr.Exp(x2), expr.Stack(v, c(0), c(0), c(1)))} {
		if _, err := f.(factor.Parametric).Bind(expr.Values{v: 0}); err == nil {
			t.Errorf("%v: a density became singular", f.Ports())
		}
	}
}
