package factor

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/vec"
)

// NormalCov returns y ~ N(mean, cov), where cov holds the rows of a covariance
// matrix end to end. One that depends on no variable may be singular. Any may
// have rows and columns that are the constant 0: those elements have no noise.
func NormalCov(mean, cov expr.Expr) Factor {
	if _, err := expr.Inputs(mean, cov); err != nil {
		return invalid("normal", err)
	}
	dim := int(math.Sqrt(float64(cov.Dim())))
	if dim*dim != cov.Dim() || mean.Dim() != dim && mean.Dim() != 1 {
		return invalid("normal", fmt.Errorf("a mean of %d elements needs a %[1]d×%[1]d covariance, not one of %d entries", mean.Dim(), cov.Dim()))
	}
	n := &correlated{spread(mean, dim), cov}
	return fromExprs("normal", &Port{Name: "out", Dim: dim}, []expr.Expr{n.mean, cov}, n.prepare)
}

// A correlated normal has a full covariance matrix.
type correlated struct{ mean, cov expr.Expr }

func (n *correlated) prepare(r *recipe) binder {
	cov := r.constant(n.cov, 0)
	if cov == nil {
		return n.nonlinear(r, n.randomElements(r))
	}
	mean := r.affine(n.mean)
	if mean != nil {
		r.record(func() Formula { return n.formula(r, cov.at(nil)) }, n.mean, n.cov)
		return func(values expr.Values) (Factor, error) {
			form := affineForm(mean.Bind(values))
			copy(form.Cov, cov.at(values))
			return newConditional(r.header, form), nil
		}
	}
	_, rank, err := rootOf(cov.at(nil), n.mean.Dim())
	if err != nil {
		return func(expr.Values) (Factor, error) { return nil, err }
	}
	var bind binder
	random := n.randomElements(r)
	if rank == len(random) {
		bind = n.nonlinear(r, random)
	} else {
		bind = r.pushed(withNoise(n.mean, n.root(cov, rank), rank), rank, nil, false)
	}
	return func(values expr.Values) (Factor, error) {
		_, boundRank, err := rootOf(cov.at(values), n.mean.Dim())
		if err != nil {
			return nil, err
		}
		if boundRank != rank {
			return nil, errSingularity
		}
		return bind(values)
	}
}

// randomElements returns the elements whose row and column are not all the constant 0.
func (n *correlated) randomElements(r *recipe) (random []int) {
	dim, zeros := n.mean.Dim(), r.compile(n.cov).Zeros()
	for i := range dim {
		for j := range dim {
			if !zeros[i*dim+j] || !zeros[j*dim+i] {
				random = append(random, i)
				break
			}
		}
	}
	return random
}

// nonlinear prepares a normal that has no form, and whose covariance has full rank on the given elements.
func (n *correlated) nonlinear(r *recipe, random []int) binder {
	y, logDensity := n.cholesky(r.out(), random)
	return r.pushed(y, len(random), logDensity, false)
}

// formula writes out a linear normal whose covariance starts as given. It is
// empty if the directions that have no noise may depend on parameters.
func (n *correlated) formula(r *recipe, cov []float64) Formula {
	root, rank, err := rootOf(cov, n.mean.Dim())
	random := n.randomElements(r)
	switch {
	case err != nil:
		return Formula{}
	case rank == n.mean.Dim():
		_, logDensity := n.cholesky(r.out(), random)
		return Formula{Inputs: r.allInputs(), LogDensity: logDensity}
	case rank == len(random):
		y, _ := n.cholesky(r.out(), random)
		return generated(r.allInputs(), y, rank)
	case len(expr.Params(n.cov)) == 0:
		return generated(r.allInputs(), withNoise(n.mean, expr.Vector(root...), rank), rank)
	}
	return Formula{}
}

// root returns [rootOf] the covariance, as a function of its parameters. It is NaN where that has another rank.
func (n *correlated) root(cov *constant, rank int) expr.Expr {
	dim, params := n.mean.Dim(), expr.Params(n.cov)
	args := []expr.Expr{zero} // there may be no parameters
	for _, p := range params {
		args = append(args, p)
	}
	return expr.Apply(func(dst, x []float64) {
		values := expr.Values{}
		for i, p := range params {
			values[p] = x[1+i]
		}
		root, _, _ := rootOf(cov.at(values), dim)
		if len(root) == len(dst) {
			copy(dst, root)
		} else {
			vec.Fill(dst, math.NaN())
		}
	}, dim*rank, args...)
}

// withNoise returns mean + root·noise, where root has rank columns.
func withNoise(mean, root expr.Expr, rank int) expr.Expr {
	if rank == 0 {
		return mean
	}
	return expr.Add(mean, expr.MatVec(root, mean.Dim(), expr.Arg(noiseID, rank)))
}

// cholesky writes out the factorisation cov = L·Lᵀ on the given elements, and the
// solve z = L⁻¹(out − mean), as expressions. Whatever is constant in them folds away.
func (n *correlated) cholesky(out expr.Expr, random []int) (output, logDensity expr.Expr) {
	dim := n.mean.Dim()
	at := func(i, j int) expr.Expr { return expr.Index(n.cov, random[i]*dim+random[j]) }
	less := func(x expr.Expr, a, b []expr.Expr) expr.Expr { // x − a·b
		if len(b) == 0 {
			return x
		}
		return expr.Sub(x, expr.Dot(expr.Stack(a[:len(b)]...), expr.Stack(b...)))
	}
	residual, noise := expr.Sub(out, n.mean), expr.Arg(noiseID, len(random))
	l, y := make([][]expr.Expr, len(random)), slices.Repeat([]expr.Expr{zero}, dim)
	var z, e, terms []expr.Expr
	for i, element := range random {
		for j := range i {
			l[i] = append(l[i], expr.Div(less(at(i, j), l[i], l[j][:j]), l[j][j]))
			skew := expr.Sub(at(i, j), at(j, i))
			terms = append(terms, nonNegative.guard(expr.Sub(expr.Mul(expr.Const(1e-18), expr.Mul(at(i, i), at(j, j))), expr.Mul(skew, skew))))
		}
		pivot := less(at(i, i), l[i], l[i])
		l[i] = append(l[i], expr.Sqrt(pivot))
		z = append(z, expr.Div(less(expr.Index(residual, element), l[i], z), l[i][i]))
		terms = append(terms, normalLogDensity(expr.Mul(z[i], z[i]), expr.Log(pivot)))
		e = append(e, expr.Index(noise, i))
		y[element] = expr.Dot(expr.Stack(l[i]...), expr.Stack(e...))
	}
	return expr.Add(n.mean, expr.Stack(y...)), expr.Stack(terms...)
}
