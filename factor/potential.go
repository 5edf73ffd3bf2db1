package factor

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/vec"
)

// Potential returns the factor whose log-density is the sum of e's elements.
// Its ports are e's inputs.
func Potential(e expr.Expr) Factor {
	return fromExprs("potential", nil, []expr.Expr{e}, func(r *recipe) binder {
		w := r.write(e, r.inputs)
		return func(values expr.Values) (Factor, error) { return &potential{r.header, w.at(values)}, nil }
	})
}

type potential struct {
	*header
	formula
}

// Between returns the constraint low ≤ x ≤ high, elementwise. A nil bound is
// none. Its ports are the expressions' inputs.
func Between(x, low, high expr.Expr) Factor {
	const name = "between"
	if low == nil && high == nil {
		return invalid(name, errors.New("it needs a lower or an upper bound"))
	}
	args := append([]expr.Expr{x}, slices.DeleteFunc([]expr.Expr{low, high}, func(e expr.Expr) bool { return e == nil })...)
	dim, err := commonDim(args...)
	if err != nil {
		return invalid(name, err)
	}
	inside := within(x, low, high, false)
	return fromExprs(name, nil, []expr.Expr{inside}, func(r *recipe) binder {
		w := r.write(inside, r.inputs)
		w.closed = interval(x, low, high)
		sides, onInput := r.sides(low, high, dim), r.isInput(spread(x, dim))
		return func(values expr.Values) (Factor, error) {
			f := potential{r.header, w.at(values)}
			bounds, err := sides.at(values)
			if !onInput {
				return &f, err
			}
			return &boxed{f, bounds}, err
		}
	})
}

type boxed struct {
	potential
	box
}

// Custom returns the factor with the given log-density, which sees the ports'
// coordinates end to end, one point at a time, from many goroutines. For speed,
// implement [Density] on whole blocks with package vec.
func Custom(logDensity func(x []float64) float64, ports ...Port) Factor {
	if logDensity == nil {
		return invalid("custom", errors.New("its function is nil"))
	}
	return &custom{&header{name: "custom", ports: slices.Clone(ports)}, belief.NewPotential(width(ports), logDensity)}
}

// A custom factor has the log-density of a belief.
type custom struct {
	*header
	density belief.LogDensity
}

func (c *custom) LogDensity(dst []float64, x [][]float64) { belief.LogProbs(dst, c.density, x) }

// Univariate returns the conditional that at makes from the coordinates of the
// given ports: any of gonum's scalar distributions, with src as its source.
func Univariate(at func(given []float64, src rand.Source) distuv.RandLogProber, given ...Port) Factor {
	if at == nil {
		return Multivariate(1, nil)
	}
	return Multivariate(1, func(x []float64, src rand.Source) distmv.RandLogProber { return scalar{at(x, src)} }, given...)
}

type scalar struct{ distuv.RandLogProber }

func (s scalar) LogProb(x []float64) float64 { return s.RandLogProber.LogProb(x[0]) }

func (s scalar) Rand(dst []float64) []float64 { return append(dst[:0], s.RandLogProber.Rand()) }

// Multivariate is like [Univariate], for a distribution on dim coordinates.
func Multivariate(dim int, at func(given []float64, src rand.Source) distmv.RandLogProber, given ...Port) Factor {
	const name = "distribution"
	if at == nil {
		return invalid(name, errors.New("its function is nil"))
	}
	ports := append([]Port{Real("out", dim)}, given...)
	// gonum panics on a parameter out of range, where a particle may well stray.
	logProb := func(x []float64) (logP float64) {
		defer func() {
			if recover() != nil {
				logP = math.NaN()
			}
		}()
		return at(x[dim:], nil).LogProb(x[:dim])
	}
	return &wrapped{custom{&header{name: name, ports: ports}, belief.NewPotential(width(ports), logProb)}, at}
}

type wrapped struct {
	custom
	at func(given []float64, src rand.Source) distmv.RandLogProber
}

func (w *wrapped) Draw(dst, given [][]float64, rng *vec.Rand) {
	x, y := make([]float64, len(given)), make([]float64, len(dst))
	draw := func() {
		defer func() {
			if recover() != nil {
				vec.Fill(y, math.NaN())
			}
		}()
		w.at(x, rng).Rand(y)
	}
	for i := range dst[0] {
		for d := range given {
			x[d] = given[d][i]
		}
		draw()
		for d := range dst {
			dst[d][i] = y[d]
		}
	}
}
