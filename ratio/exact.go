package ratio

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

// An Exact ratio is known in closed form, so it has no error and no range.
//
// Its constructors have no error result, so that they read well in a model.
// [Exact.Err] reports bad input, and so does whatever is given the ratio.
type Exact struct {
	logRatio *belief.Potential
	thetaDim int
	err      error
	gradient Differentiable // nil unless both densities are Gaussian
}

func exact(logRatio *belief.Potential, thetaDim int) *Exact {
	return &Exact{logRatio: logRatio, thetaDim: thetaDim, err: logRatio.Err()}
}

// Densities returns the ratio of two densities, such as beliefs or gonum's
// multivariate distributions. It is 0 wherever p is, and +∞ where only q is.
func Densities(p, q belief.Belief) *Exact {
	if err := cmp.Or(belief.Check(p), belief.Check(q)); err != nil {
		return &Exact{err: err}
	}
	if p.Dim() != q.Dim() {
		return &Exact{err: fmt.Errorf("p has dimension %d and q has %d", p.Dim(), q.Dim())}
	}
	r := exact(belief.NewBlockPotential(p.Dim(), func(dst []float64, x [][]float64) {
		logQ := make([]float64, len(dst))
		belief.LogProbs(dst, p, x)
		belief.LogProbs(logQ, q, x)
		for i, logP := range dst {
			if !math.IsInf(logP, -1) {
				dst[i] = logP - logQ[i]
			}
		}
	}), 0)
	r.gradient = newGaussianRatio(r, p, q)
	return r
}

// Gaussians is [Densities] for two Gaussians, whose log-ratio is a quadratic.
// It insists that both have a density on the whole space.
func Gaussians(p, q *belief.Gaussian) *Exact {
	r := Densities(p, q)
	if r.err == nil && (!p.Proper() || !q.Proper() || p.Singular() || q.Singular()) {
		return &Exact{err: errors.New("a ratio of Gaussians needs both covariances to be finite and of full rank")}
	}
	return r
}

// Func returns the ratio whose logarithm is logRatio, which is taken on trust:
// pass a learned function on to [Check]. It must be safe for concurrent use, and
// neither keep nor change x.
func Func(dim int, logRatio func(x []float64) float64) *Exact {
	return exact(belief.NewPotential(dim, logRatio), 0)
}

// PairFunc is [Func] for a [Paired] ratio: log p(x|θ) − log p(x).
func PairFunc(thetaDim, xDim int, logRatio func(theta, x []float64) float64) *Exact {
	if thetaDim < 1 || xDim < 1 || logRatio == nil {
		return &Exact{err: fmt.Errorf("a paired ratio needs a function, and θ and x of positive dimension: got %d and %d", thetaDim, xDim)}
	}
	return exact(belief.NewPotential(thetaDim+xDim, func(point []float64) float64 {
		return logRatio(point[:thetaDim:thetaDim], point[thetaDim:])
	}), thetaDim)
}

// Err returns what was wrong with the constructor's input, if anything.
func (r *Exact) Err() error {
	if r == nil || r.err == nil && r.logRatio == nil {
		return errors.New("the ratio is nil or empty")
	}
	return r.err
}

// Dim returns the number of coordinates, or 0 after bad input.
func (r *Exact) Dim() int {
	if r.Err() != nil {
		return 0
	}
	return r.logRatio.Dim()
}

// ThetaDim returns the number of coordinates of θ, or 0 unless r is from [PairFunc].
func (r *Exact) ThetaDim() int { return r.thetaDim }

// LogRatios scores a block of points. After bad input the ratio is 0 everywhere.
func (r *Exact) LogRatios(dst []float64, x [][]float64) {
	if r.Err() != nil {
		vec.Fill(dst, math.Inf(-1))
		return
	}
	r.logRatio.LogProbs(dst, x)
}
