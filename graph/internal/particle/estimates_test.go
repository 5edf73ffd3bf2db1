package particle_test

import (
	"errors"
	"math"
	"testing"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/ratio"
	"github.com/loupe/loupe/vec"
)

// A tilt is log r = slope·x + level, as if fitted: its two variants are off by
// plus and minus an error in each.
type tilt struct {
	slope, level           float64
	slopeError, levelError float64
	seenUpTo               float64
}

func (tilt) Dim() int                                 { return 1 }
func (r tilt) LogRatios(dst []float64, x [][]float64) { vec.Affine(dst, r.slope, x[0], r.level) }

func (r tilt) Variants() []ratio.Ratio {
	return []ratio.Ratio{
		tilt{slope: r.slope + r.slopeError, level: r.level + r.levelError},
		tilt{slope: r.slope - r.slopeError, level: r.level - r.levelError},
	}
}

func (r tilt) Covers(x [][]float64, _ []float64) error {
	if r.seenUpTo > 0 && vec.Sum(x[0]) > r.seenUpTo*float64(len(x[0])) {
		return errors.New("outside the data")
	}
	return nil
}

// gaussians is the ratio of N(0.5, 1) to N(0, 4).
type gaussians struct{}

func (gaussians) Dim() int { return 1 }

func (gaussians) LogRatios(dst []float64, x [][]float64) {
	for i, v := range x[0] {
		dst[i] = logNormal(v, 0.5, 1) - logNormal(v, 0, 4)
	}
}

func TestRatioCountsThePriorOnce(t *testing.T) {
	prior, r := factor.Prior(belief.MeanVar(0, 4)), factor.NewRatioFactor(gaussians{})
	g, x := scalar(prior, r, open(2, 1))
	res := infer(t, g)
	checkMoments(t, res, x, 1.25, 0.5)
	checkEvidence(t, res, logNormal(2, 0.5, 2))

	g, x = scalar(prior, r, r)
	checkMoments(t, infer(t, g), x, 4.0/7, 4.0/7)
}

func TestSharedFitErrorAddsUp(t *testing.T) {
	r := factor.NewRatioFactor(tilt{slopeError: 0.05, levelError: 0.01})
	g, x := scalar(standard())
	for range 20 {
		g.Add(r, x)
	}
	// The variants' posteriors are N(±1, 1), and their log evidence 0.5 ± 0.2.
	res := infer(t, g, graph.NumParticles(20_000))
	checkMoments(t, res, x, 0, 2)
	draws, err := res.Draw(4000, vec.NewRand(1, 0), x)
	if err != nil {
		t.Fatal(err)
	}
	checkCovariance(t, draws, belief.MeanVar(0, 2))
	if se := res.Diagnostics().LogEvidenceSE; math.Abs(se-0.2*math.Sqrt2) > 0.04 {
		t.Errorf("the log evidence has an error of %v, want 0.28", se)
	}
	for range 30 {
		g.Add(r, x)
	}
	refuses(t, g, graph.ErrDegenerate, `ratio("x")`, "more simulations")

	// The same error, of one deviation, is too much when it comes from 500 uses.
	r = factor.NewRatioFactor(tilt{slopeError: 0.002})
	g, x = scalar(standard())
	for range 500 {
		g.Add(r, x)
	}
	refuses(t, g, graph.ErrDegenerate, "more simulations")
}

func TestCoverIsCheckedOnThePosterior(t *testing.T) {
	r := factor.NewRatioFactor(tilt{seenUpTo: 2})
	g, _ := scalar(factor.Prior(belief.MeanVar(3, 1)), r, hidden(0, 0.1))
	infer(t, g)
	g, _ = scalar(standard(), r, hidden(3, 0.1))
	refuses(t, g, graph.ErrDegenerate, `ratio("x")`, "outside the data")
}

func TestFitErrorOnAChain(t *testing.T) {
	build := func(r tilt) (*graph.Graph, []graph.Var) {
		g, x := autoregression(hidden, 40)
		for _, v := range x {
			g.Add(factor.NewRatioFactor(r), v)
		}
		return g, x
	}
	g, _ := build(tilt{levelError: 0.05})
	if se := infer(t, g).Diagnostics().LogEvidenceSE; math.Abs(se-2*math.Sqrt2) > 0.4 {
		t.Errorf("the log evidence has an error of %v, want 2.83", se)
	}
	g, _ = build(tilt{slopeError: 2})
	refuses(t, g, graph.ErrDegenerate)
	g, _ = build(tilt{seenUpTo: 0.1})
	refuses(t, g, graph.ErrDegenerate, "outside the data")
}

// The reading is θ² plus noise, and θ was simulated on [0, 2]. So the fit knows
// nothing of the mirror image of its mode.
func TestAPriorWiderThanTheFitIsRefused(t *testing.T) {
	const n, sd, reading = 2000, 0.3, 2.0
	rng, theta, y := vec.NewRand(1, 0), belief.NewBlock(1, n), belief.NewBlock(1, n)
	rng.Uniform(theta[0])
	rng.Normal(y[0])
	for i, u := range theta[0] {
		theta[0][i], y[0][i] = 2*u, 4*u*u+sd*y[0][i]
	}
	// What a fit might learn: right on its data, and never rising again outside them.
	learned := ratio.PairFunc(1, 1, func(theta, y []float64) float64 {
		return logNormal(y[0], theta[0]*math.Abs(theta[0]), sd*sd) + math.Log(4*math.Sqrt(max(y[0], 0.1)))
	})
	r, err := ratio.CheckPairs(t.Context(), learned, theta, y, ratio.AcceptMisfit())
	if err != nil {
		t.Fatal(err)
	}
	build := func(r ratio.Ratio, others ...factor.Factor) (*graph.Graph, graph.Var) {
		g, x := scalar(others...)
		observed := g.Real("y", 1)
		g.Add(factor.NewRatioFactor(r), x, observed)
		g.Observe(observed, reading)
		return g, x
	}
	uniform := func(low, high float64) factor.Factor { return factor.Uniform(expr.Const(low), expr.Const(high)) }

	for _, prior := range [][]factor.Factor{{uniform(-2, 2)}, {uniform(-0.4, 2)}, {standard()}, nil} {
		g, _ := build(r, prior...)
		refuses(t, g, ratio.ErrOutOfRange, "of the prior", "narrow the prior")
	}

	var mass, first float64
	for x := 0.0005; x < 2; x += 0.001 {
		p := math.Exp(logNormal(reading, x*x, sd*sd))
		mass, first = mass+p, first+x*p
	}
	positive := factor.Custom(func(x []float64) float64 { return -math.Exp(-40*x[0]) - math.Exp(40*(x[0]-2)) }, factor.Real("x", 1))
	for name, c := range map[string]struct {
		r     ratio.Ratio
		prior []factor.Factor
	}{
		"the simulations' own":     {r, []factor.Factor{uniform(0, 2)}},
		"narrowed by other data":   {r, []factor.Factor{uniform(-2, 2), positive}},
		"wide, but with no range":  {r.Extrapolating(), []factor.Factor{uniform(-2, 2)}},
		"flat, for an exact ratio": {learned, nil},
	} {
		g, x := build(c.r, c.prior...)
		mean, _, err := infer(t, g).MeanVar(x)
		if err != nil || math.Abs(mean-first/mass) > 0.01 {
			t.Errorf("%s: got the mean %v and %v, want %v", name, mean, err, first/mass)
		}
	}
}
