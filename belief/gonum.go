package belief

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/vec"
)

// FromDistuv returns a distribution of gonum's distuv as a belief: of the
// matching type if there is one, so that products stay in closed form. Any other
// can be drawn from if it has a Quantile method.
func FromDistuv(d distuv.LogProber) (Belief, error) {
	if isNil(d) {
		return nil, errors.New("the distribution is nil")
	}
	switch d := reflect.Indirect(reflect.ValueOf(d)).Interface().(type) {
	case distuv.Normal:
		if d.Sigma < 0 {
			return nil, fmt.Errorf("sigma is %v: want at least 0", d.Sigma)
		}
		return asBelief(NewGaussian([]float64{d.Mu}, mat.NewSymDense(1, []float64{d.Sigma * d.Sigma})))
	case distuv.Beta:
		return asBelief(NewBeta(d.Alpha, d.Beta))
	case distuv.Gamma:
		return asBelief(NewGamma(d.Alpha, d.Beta))
	case distuv.Exponential:
		return asBelief(NewGamma(1, d.Rate))
	case distuv.Bernoulli:
		return asBelief(NewCategorical([]float64{1 - d.P, d.P}, nil))
	case distuv.Categorical:
		probs := make([]float64, d.Len())
		for i := range probs {
			probs[i] = d.Prob(float64(i))
		}
		return asBelief(NewCategorical(probs, nil))
	case distuv.Logistic:
		return FromDistuv(logistic{d})
	case distuv.Binomial:
		if d.P == 0 || d.P == 1 {
			return certainCount(d.N * d.P), nil
		}
	case distuv.Poisson:
		if d.Lambda == 0 {
			return certainCount(0), nil
		}
	}
	if d, ok := d.(invertible); ok {
		if median := d.Quantile(0.5); !(d.Quantile(0.25) <= d.Quantile(0.75)) || math.IsNaN(0*d.LogProb(median)) {
			return nil, fmt.Errorf("the %T has no density at its median, %v: check its parameters", d, median)
		}
		return univariate{d}, nil
	}
	return NewPotential(1, univariateLogProb(d)), nil
}

// logistic corrects gonum's LogProb, which ignores Mu and S.
type logistic struct{ distuv.Logistic }

func (l logistic) LogProb(x float64) float64 {
	z := math.Abs(x-l.Mu) / l.S
	return -z - 2*math.Log1p(math.Exp(-z)) - math.Log(l.S)
}

// certainCount is a count that can only be k. There gonum's LogProb takes 0·log 0 for NaN.
func certainCount(k float64) Belief {
	return NewPotential(1, func(x []float64) float64 {
		if inSpace(x, 1) && x[0] == k {
			return 0
		}
		return negInf
	})
}

// FromDistmv is like [FromDistuv] for gonum's distmv, on points with dim
// coordinates. Of its distributions, Normal, Dirichlet and Uniform can be drawn from.
func FromDistmv(d distmv.LogProber, dim int) (Belief, error) {
	if isNil(d) {
		return nil, errors.New("the distribution is nil")
	}
	sized, ok := d.(interface {
		Mean(dst []float64) []float64
	})
	if dim < 1 || ok && len(sized.Mean(nil)) != dim {
		return nil, fmt.Errorf("the %T does not have dimension %d", d, dim)
	}
	var cov mat.SymDense
	switch d := d.(type) {
	case *distmv.Normal:
		d.CovarianceMatrix(&cov)
		return asBelief(NewGaussian(d.Mean(nil), &cov))
	case *distmv.Dirichlet: // it does not tell α, but its variances are m(1−m)/(Σα+1)
		d.CovarianceMatrix(&cov)
		m := d.Mean(nil)
		i := floats.MinIdx(m)
		floats.Scale(m[i]*(1-m[i])/cov.At(i, i)-1, m)
		return asBelief(NewDirichlet(m))
	case distmv.Quantiler:
		return multivariate{NewPotential(dim, d.(distmv.LogProber).LogProb), d}, nil
	}
	return NewPotential(dim, d.LogProb), nil
}

// asBelief keeps a nil pointer out of the interface.
func asBelief[B Belief](b B, err error) (Belief, error) {
	if err != nil {
		return nil, err
	}
	return b, nil
}

type invertible interface {
	distuv.LogProber
	distuv.Quantiler
}

// A univariate draws by inverting the distribution function, because the
// distribution's own Rand would ignore the caller's seed.
type univariate struct{ d invertible }

func univariateLogProb(d distuv.LogProber) func([]float64) float64 {
	return func(x []float64) float64 {
		if inSpace(x, 1) {
			if v := d.LogProb(x[0]); !math.IsNaN(v) { // some give NaN outside their support
				return v
			}
		}
		return negInf
	}
}

func (univariate) Dim() int                      { return 1 }
func (u univariate) LogProb(x []float64) float64 { return univariateLogProb(u.d)(x) }

func (u univariate) quantile(_ int, p float64) float64 { return u.d.Quantile(p) }

func (u univariate) Draw(dst [][]float64, rng *vec.Rand) error {
	if err := checkDraw(u, dst, rng); err != nil {
		return err
	}
	for i := range dst[0] {
		dst[0][i] = u.d.Quantile(rng.Float64())
	}
	return checkFinite("draws", dst[0])
}

func (u univariate) Moments() ([]float64, *mat.SymDense, error) {
	d, ok := u.d.(interface {
		Mean() float64
		Variance() float64
	})
	if !ok || checkFinite("", []float64{d.Mean(), d.Variance()}) != nil {
		return nil, nil, fmt.Errorf("%w: a %T has no finite mean and variance", ErrUnsupported, u.d)
	}
	return []float64{d.Mean()}, mat.NewSymDense(1, []float64{d.Variance()}), nil
}

func (u univariate) Entropy() (float64, error) {
	if d, ok := u.d.(interface{ Entropy() float64 }); ok {
		return d.Entropy(), nil
	}
	return 0, unsupported(u, "entropy")
}

// A multivariate is to distmv what a univariate is to distuv.
type multivariate struct {
	Belief
	d distmv.Quantiler
}

func (m multivariate) Draw(dst [][]float64, rng *vec.Rand) error {
	if err := checkDraw(m, dst, rng); err != nil {
		return err
	}
	p, x := make([]float64, len(dst)), make([]float64, len(dst))
	for i := range dst[0] {
		rng.Uniform(p)
		for d, v := range m.d.Quantile(x, p) {
			dst[d][i] = v
		}
	}
	return nil
}

// ToDistmv returns a proper belief as gonum's type for it, drawing on src: a
// *distmv.Normal or a *distmv.Dirichlet.
func ToDistmv(b Belief, src rand.Source) (distmv.RandLogProber, error) {
	b, _, err := Normalise(b)
	switch b := b.(type) {
	case nil:
		return nil, err
	case *Dirichlet:
		return distmv.NewDirichlet(b.alpha, src), nil
	case *Gaussian:
		mean, cov, err := b.Moments()
		if err != nil {
			return nil, err
		}
		if normal, ok := distmv.NewNormal(mean, cov, src); ok && !b.Singular() {
			return normal, nil
		}
	}
	return nil, fmt.Errorf("%w: distmv has no type for %v", ErrUnsupported, b)
}

// ToDistuv returns a proper scalar belief as gonum's type for it, drawing on src:
// a distuv.Normal, Beta, Gamma or Categorical.
func ToDistuv(b Belief, src rand.Source) (distuv.RandLogProber, error) {
	b, _, err := Normalise(b)
	switch b := b.(type) {
	case nil:
		return nil, err
	case *Beta:
		return distuv.Beta{Alpha: b.alpha, Beta: b.beta, Src: src}, nil
	case *Gamma:
		return distuv.Gamma{Alpha: b.shape, Beta: b.rate, Src: src}, nil
	case *Categorical:
		return distuv.NewCategorical(b.probs, src), nil
	case *Gaussian:
		if mean, cov, err := b.moments(); err == nil && b.dim == 1 && cov[0] > 0 {
			return distuv.Normal{Mu: mean[0], Sigma: math.Sqrt(cov[0]), Src: src}, nil
		}
	}
	return nil, fmt.Errorf("%w: distuv has no type for %v", ErrUnsupported, b)
}
