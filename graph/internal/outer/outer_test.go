package outer

import (
	"errors"
	"math"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A density is a target that is written as a function. It fills grad unless that is nil.
type density struct {
	dim, cost int
	logP      func(grad, x []float64) float64
}

func (t density) Dim() int                            { return t.dim }
func (t density) Cost() int                           { return t.cost }
func (density) Report(points [][]float64) [][]float64 { return transpose(points) }
func (density) Tune(_, _ [][]float64) bool            { return false }
func (density) Draw(points [][]float64, rng *vec.Rand) {
	for _, x := range points {
		rng.Normal(x)
	}
}

func (t density) Scorer() Scorer {
	spare := make([]float64, t.dim)
	return func(logP []float64, grad, points [][]float64) {
		for i, x := range points {
			if grad == nil {
				logP[i] = t.logP(spare, x)
			} else {
				logP[i] = t.logP(grad[i], x)
			}
		}
	}
}

// logGammas is the normalised density of the logarithms of independent Gamma(shape, 1) variables, each times a power of 10.
func logGammas(dim int, shape float64) density {
	return density{dim, 5000, func(grad, x []float64) (logP float64) {
		for d, v := range x {
			unit := math.Pow10(d % 3)
			grad[d] = (shape - math.Exp(v/unit)) / unit
			logP += shape*v/unit - math.Exp(v/unit) - special.LogGamma(shape) - math.Log(unit)
		}
		return logP
	}}
}

func TestMethodsOnSkewedDensities(t *testing.T) {
	const euler = 0.5772156649015329
	for name, c := range map[string]struct {
		method   Method
		dim      int
		shape    float64
		mean, sd float64 // ψ(shape) and √ψ′(shape)
	}{
		"importance":  {Importance, 3, 1, -euler, math.Pi / math.Sqrt(6)},
		"tempering":   {Tempering, 3, 1, -euler, math.Pi / math.Sqrt(6)},
		"hamiltonian": {Hamiltonian, 40, 1, -euler, math.Pi / math.Sqrt(6)},
		"expansion":   {Expansion, 2, 2000, math.Log(1999.5), 1 / math.Sqrt(1999.5)},
	} {
		t.Run(name, func(t *testing.T) {
			run, err := New(t.Context(), logGammas(c.dim, c.shape), Settings{})
			if err != nil {
				t.Fatal(err)
			}
			draws, err := c.method(run)
			if err != nil {
				t.Fatal(err)
			}
			for d, e := range draws.Errors {
				unit := math.Pow10(d % 3)
				if math.Abs(e.Mean/unit-c.mean) > 0.1*c.sd || math.Abs(e.SD/unit-c.sd) > 0.1*c.sd || e.MeanSE > DefaultPrecision*e.SD {
					t.Errorf("coordinate %d: %+v, want %v ± %v times %v", d, e, c.mean, c.sd, unit)
				}
			}
			if !draws.HasEvidence || math.Abs(draws.LogZ) > 0.02+4*draws.LogZSE {
				t.Errorf("log Z is %v ± %v, want 0", draws.LogZ, draws.LogZSE)
			}
		})
	}
}

func TestMethodsFailWhereTheyShould(t *testing.T) {
	funnel := density{10, 1e6, func(grad, x []float64) float64 { // at this cost, chains give up early
		precision, squares := math.Exp(-x[0]), vec.Dot(x[1:], x[1:])
		vec.Affine(grad, -precision, x, 0)
		grad[0] = -x[0]/25 - 4.5 + precision*squares/2
		return -x[0]*x[0]/50 - 4.5*x[0] - precision*squares/2
	}}
	for name, c := range map[string]struct {
		method Method
		target Target
	}{
		"an expansion of a skewed density": {Expansion, logGammas(2, 1)},
		"weights on a funnel":              {Importance, funnel},
		"chains on a funnel":               {Hamiltonian, funnel},
	} {
		run, err := New(t.Context(), c.target, Settings{})
		if err == nil {
			_, err = c.method(run)
		}
		if !errors.Is(err, fault.ErrDegenerate) {
			t.Errorf("%s: got %v, want it to fail its diagnostics", name, err)
		}
	}
}

// An AR(1) chain of N draws is worth N·(1 − ρ)/(1 + ρ).
func TestChainDiagnostics(t *testing.T) {
	const n, rho = 4000, 0.8
	x := make([]float64, chains*n)
	vec.NewRand(1, 0).Normal(x)
	for i := 1; i < len(x); i++ {
		x[i] += rho * x[i-1]
	}
	values := [][]float64{x}
	errors := chainErrors(values, chains)
	if want := chains * n * (1 - rho) / (1 + rho); math.Abs(errors[0].ESS/want-1) > 0.15 || addRHats(errors, values, chains) > 1.01 {
		t.Errorf("got %+v, want an ESS of %v", errors[0], want)
	}
	vec.Affine(x[:n], 3, x[:n], 0) // only the folded R̂ sees a chain of another width
	if got := addRHats(errors, values, chains); got < 1.03 {
		t.Errorf("R̂ is %v for chains that disagree", got)
	}
}

func TestFisherFitIsExactForAGaussian(t *testing.T) {
	const rho = 0.999
	points, grads := belief.NewBlock(8, 2), belief.NewBlock(8, 2)
	for i, x := range points {
		x[0], x[1] = math.Sin(float64(i)), float64(i*i)
		grads[i][0], grads[i][1] = (rho*x[1]-x[0])/(1-rho*rho), (rho*x[0]-x[1])/(1-rho*rho)
	}
	m := fitFisher(points, grads, roundMetric(points[0], 1), 1).at([]float64{0, 0})
	if got, want := m.distance([]float64{1, -1}, make([]float64, 2)), 2/(1-rho); math.Abs(got/want-1) > 1e-3 {
		t.Errorf("the squared distance is %v, want %v", got, want)
	}
}

// exponentiated reports the exponential of its first coordinate.
type exponentiated struct{ density }

func (exponentiated) Report(points [][]float64) [][]float64 {
	values := transpose(points)
	vec.Exp(values[0], values[0])
	return values
}

func TestChainsCoverAHeavyTail(t *testing.T) {
	const sigma, runs = 1.2, 8
	lognormal := exponentiated{density{20, 1e6, func(grad, x []float64) float64 { // at this cost, chains take few draws
		vec.Affine(grad, -1/(sigma*sigma), x, 0)
		return vec.Dot(grad, x) / 2
	}}}
	mean := math.Exp(sigma * sigma / 2)
	sd := mean * math.Sqrt(math.Expm1(sigma*sigma))
	for seed := range uint64(runs) {
		run, err := New(t.Context(), lognormal, Settings{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		draws, err := Hamiltonian(run)
		if err != nil {
			t.Fatal(err)
		}
		if e := draws.Errors[0]; math.Abs(e.Mean-mean) > 0.1*sd || math.Abs(e.SD-sd) > 0.1*sd {
			t.Errorf("seed %d: %v ± %v, want %v ± %v", seed, e.Mean, e.SD, mean, sd)
		}
	}
}
