package ratio

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

// An expansion is a loss to second order in some coefficients.
type expansion struct {
	loss     float64
	gradient []float64
	hessian  []float64 // row-major; only the upper triangle is kept
}

func newExpansion(size int) expansion {
	return expansion{gradient: make([]float64, size), hessian: make([]float64, size*size)}
}

// add adds sign·other to e.
func (e *expansion) add(sign float64, other expansion) {
	e.loss += sign * other.loss
	vec.AddScaled(e.gradient, e.gradient, sign, other.gradient)
	vec.AddScaled(e.hessian, e.hessian, sign, other.hessian)
}

// total returns the sum of some expansions.
func total(each []expansion) expansion {
	sum := newExpansion(len(each[0].gradient))
	for _, e := range each {
		sum.add(1, e)
	}
	return sum
}

// absorb adds Σ slope[i]·φᵢ to the gradient and Σ curvature[i]·φᵢφᵢᵀ to the
// Hessian, where φᵢ is column i of features.
func (e *expansion) absorb(features [][]float64, slope, curvature []float64) {
	var buffer [tile]float64
	n, size := len(slope), len(e.gradient)
	weighted := buffer[:n]
	for j, f := range features[:size] {
		e.gradient[j] += vec.Dot(f[:n], slope)
		vec.Mul(weighted, f[:n], curvature)
		for k := j; k < size; k++ {
			e.hessian[j*size+k] += vec.Dot(weighted, features[k][:n])
		}
	}
}

// newton returns H⁻¹g. Directions that the data leave free, such as the square
// of a binary coordinate, get no step.
func (e expansion) newton() []float64 {
	size := len(e.gradient)
	h := mat.NewSymDense(size, slices.Clone(e.hessian))
	for j := range size {
		h.SetSym(j, j, h.At(j, j)*(1+1e-13*float64(size))+1e-20)
	}
	step := make([]float64, size)
	var cholesky mat.Cholesky
	if cholesky.Factorize(h) {
		// The only error is a warning about the condition number, which comes with the solution.
		_ = cholesky.SolveVecTo(mat.NewVecDense(size, step), mat.NewVecDense(size, e.gradient))
	}
	return step
}

// logistic overwrites score, which holds log-ratios at points of a class, with
// the discriminator's belief in the other class, and sets loss to −log of its
// belief in the right one.
func logistic(loss, score []float64, share float64) {
	vec.Affine(score, -math.Copysign(1, share), score, 0)
	vec.Softplus(loss, score)
	vec.Sub(score, score, loss)
	vec.Exp(score, score)
}

// A regression fits offset + a polynomial to a task, by the logistic loss.
type regression struct {
	*task
	basis  *basis
	offset Ratio // nil for none
}

// expand returns the loss of group g around the given coefficients.
func (r regression) expand(g int, coefficients []float64) expansion {
	e := newExpansion(len(coefficients))
	features, scratch := belief.NewBlock(len(coefficients), tile), belief.NewBlock(3, tile)
	for _, p := range r.parts[g] {
		for lo := 0; lo < len(p.w); lo += tile {
			hi := min(lo+tile, len(p.w))
			wrong, slope, curvature := scratch[0][:hi-lo], scratch[1][:hi-lo], scratch[2][:hi-lo]
			r.basis.expand(features, p.x, lo, hi)
			combine(wrong, coefficients, features)
			if r.offset != nil {
				vec.Add(wrong, wrong, boundedScores(r.offset, window(p.x, lo, hi)))
			}
			logistic(slope, wrong, p.share)
			e.loss += math.Abs(p.share) * vec.Dot(slope, p.w[lo:hi])
			for i, w := range p.w[lo:hi] {
				slope[i] = -p.share * w * wrong[i]
				curvature[i] = math.Abs(slope[i]) * (1 - wrong[i])
			}
			e.absorb(features, slope, curvature)
		}
	}
	return e
}

// A solution is a regression's optimum on all the data, and without each group.
type solution struct {
	polynomial
	loss    float64
	without [groups][]float64
}

// solve minimises the loss by Newton's method with backtracking, from the
// coefficients of a lower degree or from nil.
func (r regression) solve(ctx context.Context, start []float64) (*solution, error) {
	const maxEvaluations = 100
	// The statistical error of the loss is about 1/ess, so nothing is gained far below that.
	tolerance := 1e-3 / r.ess
	s := &solution{polynomial: polynomial{r.basis, make([]float64, r.basis.size())}, loss: math.Inf(1)}
	trial := slices.Clone(s.coefficients)
	copy(trial, start)
	var best []expansion
	var step []float64
	for range maxEvaluations {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		each := make([]expansion, groups)
		par.For(groups, func(_, g int) { each[g] = r.expand(g, trial) })
		if all := total(each); best == nil || all.loss < s.loss {
			best, s.loss, step = each, all.loss, all.newton()
			copy(s.coefficients, trial)
			if !(vec.Dot(step, all.gradient) > tolerance) {
				break
			}
		} else {
			vec.Affine(step, 0.25, step, 0)
		}
		vec.Sub(trial, s.coefficients, step)
	}
	// Leaving out a group moves the optimum so little that one more step finds it.
	all := total(best)
	par.For(groups, func(_, g int) {
		rest := total([]expansion{all})
		rest.add(-1, best[g])
		s.without[g] = rest.newton()
		vec.Sub(s.without[g], s.coefficients, s.without[g])
	})
	return s, nil
}

// jackknife returns polynomials whose mean is centre, which may be of a lower
// degree, and whose covariance estimates that of s: the differences between the
// fits without each group, scaled by √(groups − 1).
func (s *solution) jackknife(centre []float64) []polynomial {
	mean := make([]float64, len(s.coefficients))
	for _, c := range s.without {
		vec.AddScaled(mean, mean, 1.0/groups, c)
	}
	variants := make([]polynomial, groups)
	for g, c := range s.without {
		v := make([]float64, len(c))
		vec.Sub(v, c, mean)
		vec.Affine(v, math.Sqrt(groups-1), v, 0)
		vec.Add(v[:len(centre)], v[:len(centre)], centre)
		variants[g] = polynomial{s.basis, v}
	}
	return variants
}
