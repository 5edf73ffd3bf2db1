package factor

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// Normal returns y ~ N(mean, variance), elementwise. With an affine mean and a
// variance that depends on no variable it is [Linear]. A variance of zero makes
// y a function of the inputs.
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
	return fromExprs("normal", &Port{Name: "out", Dim: dim}, []expr.Expr{mean, given}, func(r *recipe) (Factor, error) {
		fixed := r.constant(variance, dim)
		output := func() (y expr.Expr, rank int) {
			noise, rank := noiseWhere(fixed, dim)
			return expr.Add(mean, expr.Mul(sd, noise)), rank
		}
		logDensity := func() expr.Expr {
			residual := expr.Sub(r.out(), mean)
			return normalLogDensity(expr.Div(expr.Mul(residual, residual), variance), logVariance)
		}
		if fixed != nil {
			if err := nonNegative.check(what, r.constant(given, 1)); err != nil {
				return nil, err
			}
			if form := r.affineForm(mean); form != nil {
				for i, v := range fixed {
					form.Cov[i*dim+i] = v
				}
				r.record(func() Formula {
					if y, rank := output(); rank < dim {
						return generated(r.allInputs(), y, rank)
					}
					return Formula{Inputs: r.allInputs(), LogDensity: logDensity()}
				})
				return newConditional(r.header, form), nil
			}
		}
		y, rank := output()
		if sd == given {
			y = expr.Add(y, nonNegative.guard(sd))
		}
		g := r.generator(y, rank)
		if rank < dim {
			return g, nil
		}
		return &noisy{g, r.logDensity(logDensity()), what == "precision" && r.isInput(expr.Stack(mean, given))}, nil
	})
}

// noiseWhere returns dim elements: a fresh standard normal for each that has a
// variance, or for all if variances is nil, and otherwise zero.
func noiseWhere(variances []float64, dim int) (noise expr.Expr, rank int) {
	var at []int
	for i := range dim {
		if variances == nil || variances[i] > 0 {
			at = append(at, i)
		}
	}
	z, parts := expr.Arg(noiseID, len(at)), slices.Repeat([]expr.Expr{expr.Const(0)}, dim)
	for k, i := range at {
		parts[i] = expr.Index(z, k)
	}
	return expr.Stack(parts...), len(at)
}

// normalLogDensity returns −½(log 2π + logVariance + zSquared).
func normalLogDensity(zSquared, logVariance expr.Expr) expr.Expr {
	return expr.Sub(expr.Mul(expr.Const(-0.5), expr.Add(zSquared, logVariance)), expr.Const(special.LogSqrt2Pi))
}

// NormalCov returns y ~ N(mean, cov), where cov holds the rows of a covariance
// matrix end to end. One that depends on no variable may be singular.
func NormalCov(mean, cov expr.Expr) Factor {
	if _, err := expr.Inputs(mean, cov); err != nil {
		return invalid("normal", err)
	}
	dim := int(math.Sqrt(float64(cov.Dim())))
	if dim*dim != cov.Dim() || mean.Dim() != dim && mean.Dim() != 1 {
		return invalid("normal", fmt.Errorf("a mean of %d elements needs a %[1]d×%[1]d covariance, not one of %d entries", mean.Dim(), cov.Dim()))
	}
	mean = spread(mean, dim)
	return fromExprs("normal", &Port{Name: "out", Dim: dim}, []expr.Expr{mean, cov}, func(r *recipe) (Factor, error) {
		if fixed := r.constant(cov, 0); fixed != nil {
			if form := r.affineForm(mean); form != nil {
				copy(form.Cov, fixed)
				r.record(func() Formula { return r.covFormula(mean, cov, fixed) })
				return newConditional(r.header, form), nil
			}
			root, rank, err := rootOf(fixed, dim)
			if err != nil {
				return nil, err
			}
			if rank < dim {
				return r.generator(withNoise(mean, root, rank), rank), nil
			}
		}
		y, logDensity := r.correlatedNormal(mean, cov, dim)
		return &noisy{generator: r.generator(y, dim), formula: r.logDensity(logDensity)}, nil
	})
}

// withNoise returns mean + root·noise, where root has rank columns.
func withNoise(mean expr.Expr, root []float64, rank int) expr.Expr {
	if rank == 0 {
		return mean
	}
	return expr.Add(mean, expr.MatVec(expr.Vector(root...), mean.Dim(), expr.Arg(noiseID, rank)))
}

// covFormula writes out a normal whose covariance now has the value fixed. It
// is empty if that is singular and depends on parameters.
func (r *recipe) covFormula(mean, cov expr.Expr, fixed []float64) Formula {
	root, rank, err := rootOf(fixed, mean.Dim())
	switch {
	case err == nil && rank == mean.Dim():
		_, logDensity := r.correlatedNormal(mean, cov, rank)
		return Formula{Inputs: r.allInputs(), LogDensity: logDensity}
	case err == nil && len(expr.Params(cov)) == 0:
		return generated(r.allInputs(), withNoise(mean, root, rank), rank)
	}
	return Formula{}
}

// correlatedNormal writes out Cholesky's factorisation cov = L·Lᵀ and the solve
// z = L⁻¹(y − mean) as expressions. Whatever is constant in them folds away.
func (r *recipe) correlatedNormal(mean, cov expr.Expr, dim int) (output, logDensity expr.Expr) {
	at := func(i, j int) expr.Expr { return expr.Index(cov, i*dim+j) }
	less := func(x expr.Expr, a, b []expr.Expr) expr.Expr { // x − a·b
		if len(b) == 0 {
			return x
		}
		return expr.Sub(x, expr.Dot(expr.Stack(a[:len(b)]...), expr.Stack(b...)))
	}
	residual, noise := expr.Sub(r.out(), mean), expr.Arg(noiseID, dim)
	l := make([][]expr.Expr, dim)
	var z, e, terms, y []expr.Expr
	for i := range dim {
		for j := range i {
			l[i] = append(l[i], expr.Div(less(at(i, j), l[i], l[j][:j]), l[j][j]))
			skew := expr.Sub(at(i, j), at(j, i))
			terms = append(terms, nonNegative.guard(expr.Sub(expr.Mul(expr.Const(1e-18), expr.Mul(at(i, i), at(j, j))), expr.Mul(skew, skew))))
		}
		pivot := less(at(i, i), l[i], l[i])
		l[i] = append(l[i], expr.Sqrt(pivot))
		z = append(z, expr.Div(less(expr.Index(residual, i), l[i], z), l[i][i]))
		terms = append(terms, normalLogDensity(expr.Mul(z[i], z[i]), expr.Log(pivot)))
		e = append(e, expr.Index(noise, i))
		y = append(y, expr.Dot(expr.Stack(l[i]...), expr.Stack(e...)))
	}
	return expr.Add(mean, expr.Stack(y...)), expr.Stack(terms...)
}

// affineForm returns the form of y = mean with no noise yet, or nil if the mean
// is not affine in real inputs.
func (r *recipe) affineForm(mean expr.Expr) *belief.Form {
	g, b, ok := r.compile(mean).Affine()
	if !ok || r.err != nil || slices.ContainsFunc(r.inputs, func(in expr.Input) bool { return in.States > 0 }) {
		return nil
	}
	dim, all := len(b), width(r.ports)
	form := conditionalForm(dim, all)
	copy(form.B, b)
	for i := range dim {
		vec.Affine(form.A[i*all+dim:(i+1)*all], -1, g[i*(all-dim):][:all-dim], 0)
	}
	return form
}

// isInput reports whether e is the factor's one input, as it stands.
func (r *recipe) isInput(e expr.Expr) bool { return r.multipleOfInput(e) == 1 }

// multipleOfInput returns c if e is c times the factor's one real input, and otherwise 0.
func (r *recipe) multipleOfInput(e expr.Expr) float64 {
	if len(r.inputs) != 1 || r.inputs[0].States > 0 || r.inputs[0].Dim != e.Dim() {
		return 0
	}
	a, b, ok := r.compile(e).Affine()
	if !ok || len(a) == 0 {
		return 0
	}
	for i, x := range a {
		if row, col := i/len(b), i%len(b); b[row] != 0 || row == col && x != a[0] || row != col && x != 0 {
			return 0
		}
	}
	return a[0]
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
