package factor

import (
	"errors"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// Normal returns y ~ N(mean, variance), elementwise. With an affine mean and a
// variance that depends on no variable it is [Linear]. An element whose variance
// is the constant 0 is a function of the inputs.
func Normal(mean, variance expr.Expr) Factor {
	return independentNormal(mean, variance, "variance", variance, expr.Sqrt(variance), expr.Log(variance))
}

// NormalSD is like [Normal], for a standard deviation.
func NormalSD(mean, sd expr.Expr) Factor {
	logSD := expr.Log(sd)
	return independentNormal(mean, sd, "standard deviation", expr.Mul(sd, sd), sd, expr.Add(logSD, logSD))
}

// NormalPrecision is like [Normal], for the reciprocal of the variance. When
// mean and precision are the two elements of one input, it is conjugate to
// belief.NormalGamma.
func NormalPrecision(mean, precision expr.Expr) Factor {
	variance := expr.Div(expr.Const(1), precision)
	return independentNormal(mean, precision, "precision", variance, expr.Sqrt(variance), expr.Neg(expr.Log(precision)))
}

// Function returns the conditional y = e.
func Function(e expr.Expr) Factor { return Normal(e, expr.Const(0)) }

// independentNormal takes the spread as its caller gave it, and in three other forms.
func independentNormal(mean, given expr.Expr, what string, variance, sd, logVariance expr.Expr) Factor {
	dim, err := commonDim(mean, given)
	if err != nil {
		return invalid("normal", err)
	}
	mean = spread(mean, dim)
	n := &independent{mean, given, what, variance, sd, logVariance}
	return fromExprs("normal", &Port{Name: "out", Dim: dim}, []expr.Expr{mean, given}, n.prepare)
}

// An independent normal has no correlations.
type independent struct {
	mean, given               expr.Expr
	what                      string // the name of given
	variance, sd, logVariance expr.Expr
}

var errSingularity = errors.New("these parameters change whether its noise is singular: build it anew")

func (n *independent) prepare(r *recipe) binder {
	dim := n.mean.Dim()
	given := r.constant(n.given, 1)
	if given == nil {
		return n.nonlinear(r, n.randomElements(r))
	}
	variance := r.constant(n.variance, dim)
	variancesAt := func(values expr.Values) ([]float64, error) {
		return variance.at(values), nonNegative.check(n.what, given.at(values))
	}
	mean := r.affine(n.mean)
	if mean != nil {
		r.record(func() Formula { return n.formula(r, variance.at(nil)) }, n.mean, spread(n.variance, dim))
		return func(values expr.Values) (Factor, error) {
			variances, err := variancesAt(values)
			form := affineForm(mean.Bind(values))
			for i, v := range variances {
				form.Cov[i*dim+i] = v
			}
			return newConditional(r.header, form), err
		}
	}
	random := indicesWhere(variance.at(nil), isNonZero)
	bind := n.nonlinear(r, random)
	return func(values expr.Values) (Factor, error) {
		variances, err := variancesAt(values)
		if err != nil {
			return nil, err
		}
		if !slices.Equal(indicesWhere(variances, isNonZero), random) {
			return nil, errSingularity
		}
		return bind(values)
	}
}

func isNonZero(x float64) bool { return x != 0 }

func indicesWhere[T any](s []T, test func(T) bool) (indices []int) {
	for i, x := range s {
		if test(x) {
			indices = append(indices, i)
		}
	}
	return indices
}

// randomElements returns the elements whose variance is not the constant 0.
func (n *independent) randomElements(r *recipe) []int {
	inputs, _ := expr.Inputs(n.variance)
	zeros := r.compileOn(spread(n.variance, n.mean.Dim()), inputs).Zeros()
	return indicesWhere(zeros, func(zero bool) bool { return !zero })
}

// nonlinear prepares a normal that has no form, and whose given elements have noise.
func (n *independent) nonlinear(r *recipe, random []int) binder {
	y := n.output(random)
	if n.sd == n.given {
		y = expr.Add(y, nonNegative.guard(n.sd))
	}
	normalGamma := n.what == "precision" && r.isInput(expr.Stack(n.mean, n.given))
	return r.pushed(y, len(random), n.logDensity(r), normalGamma)
}

// formula writes out a linear normal whose variances start as given.
func (n *independent) formula(r *recipe, variances []float64) Formula {
	if slices.Contains(variances, 0) {
		random := n.randomElements(r)
		return generated(r.allInputs(), n.output(random), len(random))
	}
	return Formula{Inputs: r.allInputs(), LogDensity: n.logDensity(r)}
}

// output returns mean + sd·noise, where only the given elements have noise.
func (n *independent) output(random []int) expr.Expr {
	z, noise := expr.Arg(noiseID, len(random)), slices.Repeat([]expr.Expr{zero}, n.mean.Dim())
	for k, i := range random {
		noise[i] = expr.Index(z, k)
	}
	return expr.Add(n.mean, expr.Mul(n.sd, expr.Stack(noise...)))
}

func (n *independent) logDensity(r *recipe) expr.Expr {
	residual := expr.Sub(r.out(), n.mean)
	return normalLogDensity(expr.Div(expr.Mul(residual, residual), n.variance), n.logVariance)
}

// pushed prepares the normal that sets port 0 to y, a function of rank noises.
// Below full rank it has no density, and logDensity is not used.
func (r *recipe) pushed(y expr.Expr, rank int, logDensity expr.Expr, normalGamma bool) binder {
	g := r.generator(y, rank)
	if rank < y.Dim() {
		return func(values expr.Values) (Factor, error) { return g.at(values), nil }
	}
	w := r.logDensity(logDensity)
	return func(values expr.Values) (Factor, error) { return &noisy{g.at(values), w.at(values), normalGamma}, nil }
}

// normalLogDensity returns −½(log 2π + logVariance + zSquared).
func normalLogDensity(zSquared, logVariance expr.Expr) expr.Expr {
	return expr.Sub(expr.Mul(expr.Const(-0.5), expr.Add(zSquared, logVariance)), expr.Const(special.LogSqrt2Pi))
}

// affine returns the program of e if that is affine in real inputs, and otherwise nil.
func (r *recipe) affine(e expr.Expr) *expr.Program {
	if slices.ContainsFunc(r.inputs, func(in expr.Input) bool { return in.States > 0 }) {
		return nil
	}
	p := r.compile(e)
	if !p.IsAffine() {
		return nil
	}
	return p
}

// affineForm returns the form of y = mean, with no noise yet.
func affineForm(mean *expr.Program) *belief.Form {
	g, b, _ := mean.Affine()
	dim, given := len(b), len(g)/len(b)
	form := conditionalForm(dim, dim+given)
	copy(form.B, b)
	for i := range dim {
		vec.Affine(form.A[i*form.Dim+dim:][:given], -1, g[i*given:][:given], 0)
	}
	return form
}

// isInput reports whether e is the factor's one input, as it stands.
func (r *recipe) isInput(e expr.Expr) bool {
	p := r.onSoleInput(e)
	return p != nil && multipleOfInput(p) == 1 && len(expr.Params(e)) == 0
}

// onSoleInput returns the program of e if the factor has one input, of e's
// dimension, in which e is affine. Otherwise it returns nil.
func (r *recipe) onSoleInput(e expr.Expr) *expr.Program {
	if len(r.inputs) != 1 || r.inputs[0].Dim != e.Dim() {
		return nil
	}
	return r.affine(e)
}

// multipleOfInput returns c if an affine program is c times its input, and otherwise 0.
func multipleOfInput(p *expr.Program) float64 {
	rows, _ := p.Projections()
	for i, row := range rows {
		if row.Offset != 0 || !slices.Equal(row.Index, []int{i}) || row.Coef[0] != rows[0].Coef[0] {
			return 0
		}
	}
	return rows[0].Coef[0]
}

// A noisy factor is a generator with a density.
type noisy struct {
	*generator
	formula
	normalGamma bool
}

func (f *noisy) Slice(port int, at []float64) belief.Belief {
	if !f.normalGamma || port != 1 {
		return nil
	}
	return orNil(belief.NormalLikelihood(at[0]))
}

// orNil returns nil in place of a belief that could not be made.
func orNil[B belief.Belief](b B, err error) belief.Belief {
	if err != nil {
		return nil
	}
	return b
}
