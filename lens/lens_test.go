package lens_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/lens"
	"github.com/loupe/loupe/messages"
	"github.com/loupe/loupe/vec"
)

var (
	ctx      = context.Background()
	x0       = expr.Arg(0, 1)
	line     = lens.Real(1)
	standard = belief.MeanVar(0, 1)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

// noisy returns the exact lens of y ~ N(mean, variance).
func noisy(mean expr.Expr, variance float64) lens.Lens {
	return lens.Exact(lens.Open(factor.Normal(mean, expr.Const(variance))))
}

// scale returns the exact lens of y ~ N(a·x, variance).
func scale(a, variance float64) lens.Lens { return noisy(expr.Mul(expr.Const(a), x0), variance) }

// flip returns the exact lens that changes a bit with probability p.
func flip(p float64) lens.Lens {
	return lens.Exact(lens.Open(factor.Categorical(expr.Vector(1-p, p, p, 1-p), 2)))
}

func categorical(probs ...float64) *belief.Categorical {
	return must(belief.NewCategorical(probs, nil))
}

func logNormal(x, mean, variance float64) float64 {
	return -((x-mean)*(x-mean)/variance + math.Log(2*math.Pi*variance)) / 2
}

func invert(l lens.Lens, prior belief.Belief, y ...float64) *lens.Posterior {
	return must(l.Invert(ctx, prior, y))
}

// freeEnergy returns F for l with its prior.
func freeEnergy(l lens.Lens, prior belief.Belief, y ...float64) lens.FreeEnergy {
	return must(invert(lens.Compose(lens.Trivial(prior, l.In()...), l), nil, y...).FreeEnergy(ctx))
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v ± %.2g", what, got, want, tolerance)
	}
}

// hasMoments compares the mean and then the covariance of b, by rows, with want.
func hasMoments(t *testing.T, b belief.Belief, tolerance float64, want ...float64) {
	t.Helper()
	mean, cov, err := belief.Moments(b)
	if got := append(mean, mat.DenseCopyOf(must(cov, err)).RawMatrix().Data...); !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("the moments are %v, want %v", got, want)
	}
}

func hasProbs(t *testing.T, b belief.Belief, tolerance float64, want ...float64) {
	t.Helper()
	if got := b.(*belief.Categorical).Probs(); !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("the probabilities are %v, want %v", got, want)
	}
}

func TestChainKeepsItsTerms(t *testing.T) {
	// x ~ N(0, 1), y ~ N(x, 1), z ~ N(y, 1) = 3: y is N(2, 2/3), and x given y is N(y/2, 1/2).
	p := invert(lens.Compose(lens.Trivial(standard), scale(1, 1), scale(1, 1)), nil, 3)
	hasMoments(t, must(p.Joint(ctx)), 1e-12, 1, 2, 2./3, 1./3, 1./3, 2./3)
	f, entropy := must(p.FreeEnergy(ctx)), func(v float64) float64 { return math.Log(2*math.Pi*math.E*v) / 2 }
	near(t, "F", f.Value, -logNormal(3, 0, 3), 1e-12)
	for i, h := range []float64{0, entropy(0.5), entropy(2. / 3)} {
		near(t, "an energy", f.Terms[i].Energy, -logNormal(1, 0, 1)+1./3, 1e-12)
		near(t, "an entropy", f.Terms[i].Entropy, h, 1e-12)
	}
	x, latent, err := p.Draw(ctx, 20000, vec.NewRand(1, 0))
	if err != nil || len(x) != 0 || f.SE != 0 || f.Relative || !p.Exact() {
		t.Fatal(err, x, f)
	}
	hasMoments(t, must(belief.NewSample(latent, nil)), 0.03, 1, 2, 2./3, 1./3, 1./3, 2./3)
}

func TestLongCompositions(t *testing.T) {
	const n = 2000
	left, right, bits := lens.Identity(line), lens.Identity(line), lens.Identity(lens.Discrete(2))
	step, rare := scale(1, 1), flip(1e-4)
	for range n {
		left, right, bits = lens.Compose(left, step), lens.Compose(step, right), lens.Compose(bits, rare)
	}
	for _, walk := range []lens.Lens{left, right} {
		p := invert(walk, standard, n+1)
		hasMoments(t, must(p.Belief()), 1e-9, 1, n/(n+1.))
		hasMoments(t, must(p.Latent(98)), 1e-9, 100, 100*(n-99)/(n+1.))
	}
	near(t, "F", freeEnergy(left, standard, 3).Value, -logNormal(3, 0, n+1), 1e-8)
	same := (1 + math.Pow(1-2e-4, n)) / 2
	hasProbs(t, must(invert(bits, categorical(1, 1), 0).Belief()), 1e-9, same, 1-same)
}

// readings returns the lens that runs l on n copies of its input.
func readings(l lens.Lens, n int) lens.Lens {
	if n == 1 {
		return l
	}
	return lens.Compose(lens.Copy(l.In()), lens.Tensor(readings(l, n/2), readings(l, n-n/2)))
}

func TestManyReadingsOfOneValue(t *testing.T) {
	const n = 400
	y := slices.Repeat([]float64{1, 0}, n/2)
	y[1] = 1
	reals, bits := invert(readings(scale(1, 1), n), standard, y...), invert(readings(flip(0.4), n), categorical(1, 1), y...)
	hasMoments(t, must(reals.Belief()), 1e-12, (n/2+1)/(n+1.), 1/(n+1.))
	hasProbs(t, must(bits.Belief()), 1e-12, 4./13, 9./13)
	near(t, "F", freeEnergy(readings(flip(0.4), n), categorical(1, 1), y...).Value, -(n/2-1)*math.Log(0.24)-math.Log(0.26), 1e-9)
	near(t, "F", freeEnergy(readings(scale(1, 1), n), standard, y...).Value, (n*math.Log(2*math.Pi)+math.Log(n+1)+n/2+1-(n/2+1)*(n/2+1)/(n+1.))/2, 1e-9)
	if !reals.Exact() || !bits.Exact() {
		t.Error("a closed form is not marked as exact")
	}
}

func TestWiring(t *testing.T) {
	bit := lens.Discrete(2)
	hasMoments(t, must(invert(lens.Identity(line), standard, 2).Belief()), 0, 2, 0)
	hasMoments(t, must(invert(lens.Copy(line), standard, 2, 2).Belief()), 0, 2, 0)
	hasMoments(t, must(lens.Copy(line).Push(ctx, standard)), 1e-12, 0, 0, 1, 1, 1, 1)
	hasProbs(t, must(lens.Copy(bit).Push(ctx, categorical(1, 3))), 1e-12, 0.25, 0, 0, 0.75)
	hasProbs(t, must(lens.Swap(bit, bit).Push(ctx, categorical(1, 2, 3, 4))), 1e-12, 0.1, 0.3, 0.2, 0.4)
	hasProbs(t, must(invert(lens.Swap(bit, bit), categorical(1, 2, 3, 4), 0, 1).Belief()), 0, 0, 0, 1, 0)

	beta := must(belief.NewBeta(2, 3))
	if got := must(invert(lens.Discard(line), beta).Belief()); !belief.Equal(got, beta) {
		t.Errorf("discarding gives %v, want the prior", got)
	}
	near(t, "F of a discard", freeEnergy(lens.Discard(line), standard).Value, 0, 1e-12)

	// Two sensors on copies of one value, whose readings count once each.
	sensors := lens.Compose(lens.Copy(line), lens.Tensor(scale(1, 1), scale(1, 1)))
	hasMoments(t, must(invert(sensors, standard, 1, 2).Belief()), 1e-12, 1, 1./3)
	near(t, "F", freeEnergy(sensors, standard, 1, 2).Value, -logNormal(1, 0, 2)-logNormal(2, 0.5, 1.5), 1e-12)

	// Discarding half of a correlated pair is lax; the exact inversion regresses on the other half.
	half, pair := lens.Tensor(lens.Identity(line), lens.Discard(line)), belief.GaussianFromMoments([]float64{0, 0}, []float64{1, 0.6, 0.6, 1})
	hasMoments(t, must(invert(half, pair, 2).Input(1)), 1e-12, 0, 1)
	hasMoments(t, must(invert(lens.Exact(half.Model), pair, 2).Input(1)), 1e-12, 1.2, 0.64)
}

func TestSingularNoiseAndFlatPriors(t *testing.T) {
	hasMoments(t, must(invert(scale(2, 0), standard, 3).Belief()), 1e-12, 1.5, 0)
	near(t, "F with a Jacobian", freeEnergy(scale(2, 0), standard, 3).Value, -logNormal(3, 0, 4), 1e-12)
	hasMoments(t, must(invert(lens.Compose(scale(2, 1), scale(1, 3)), belief.NewFlat(1), 3).Belief()), 1e-12, 1.5, 1)
	hasMoments(t, must(invert(scale(2, 1), belief.Point(7), 3).Belief()), 1e-12, 7, 0)
	near(t, "F at a clamp", freeEnergy(scale(2, 1), belief.Point(1), 3).Value, -logNormal(3, 2, 1), 1e-12)
	if f := freeEnergy(scale(2, 1), belief.NewFlat(1), 3); !f.Relative {
		t.Errorf("%+v is not marked as relative", f)
	}
}

func TestMixedFamiliesStayExact(t *testing.T) {
	emit := noisy(expr.Select(expr.Choice(0, 2), expr.Const(-1), expr.Const(1)), 1)
	p := invert(lens.Tensor(lens.Compose(lens.Trivial(categorical(1, 1)), flip(0.1), emit), lens.Compose(lens.Trivial(standard), scale(1, 1))), nil, 0.5, 2)
	on := 1 / (1 + math.Exp(-1))
	hasProbs(t, must(p.Latent(0)), 1e-12, 0.9-0.8*on, 0.1+0.8*on)
	hasMoments(t, must(p.Latent(2)), 1e-12, 1, 0.5)
	mixture := math.Log((math.Exp(logNormal(0.5, -1, 1)) + math.Exp(logNormal(0.5, 1, 1))) / 2)
	near(t, "F", must(p.FreeEnergy(ctx)).Value, -mixture-logNormal(2, 0, 2), 1e-12)

	coin := invert(lens.Exact(lens.Open(factor.Binomial(expr.Const(10), x0))), must(belief.NewBeta(1, 1)), 7)
	hasMoments(t, must(coin.Belief()), 1e-12, 8./12, 8*4/(144*13.))
	if !p.Exact() || !coin.Exact() {
		t.Error("a closed form is not marked as exact")
	}
}

func TestPolarity(t *testing.T) {
	one := mat.NewDense(1, 1, []float64{1})
	sum := factor.LinearGaussian(nil, mat.NewSymDense(1, []float64{1}), one, one) // y ~ N(a + b, 1)
	reversed := lens.Exact(lens.Open(sum, lens.Inferred, lens.Observed, lens.Observed))
	hasMoments(t, must(invert(reversed, standard, 1, 3).Belief()), 1e-12, 2, 0.5)

	free := invert(lens.Exact(lens.Open(sum, lens.Observed, lens.Inferred, lens.Latent)), standard, 3)
	hasMoments(t, must(free.Joint(ctx)), 1e-12, 0, 3, 1, -1, -1, 2)

	relation := factor.Table([]float64{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2)
	table := lens.Exact(lens.Open(relation, lens.Inferred, lens.Latent, lens.Observed))
	hasProbs(t, must(invert(table, categorical(1, 1), 1).Joint(ctx)), 1e-12, 0.1, 0.2, 0.3, 0.4)
	near(t, "F of a relation", freeEnergy(table, categorical(1, 1), 1).Value, -math.Log(10), 1e-12)
	near(t, "its message", must(table.Message([]float64{1})).LogProb([]float64{0}), math.Log(6), 1e-12)
}

func TestModelDrawsAndScores(t *testing.T) {
	m := lens.Compose(scale(2, 1), scale(-1, 3)).Model
	x, latent, y, err := m.Draw(standard, 20000, vec.NewRand(0, 0))
	if err != nil {
		t.Fatal(err)
	}
	near(t, "cov(x, y)", stat.Covariance(x[0], y[0], nil), -2, 0.1)
	near(t, "the latent variance", stat.Variance(latent[0], nil), 5, 0.2)
	near(t, "log c", must(m.LogDensity([]float64{1}, []float64{3}, []float64{0})), logNormal(3, 2, 1)+logNormal(0, -3, 3), 1e-12)
	hasMoments(t, must(m.Push(ctx, standard)), 1e-12, 0, 8)
	hasMoments(t, must(noisy(expr.Mul(x0, x0), 1).Push(ctx, standard, lens.NumParticles(100000))), 0.03, 1, 3)
}

// byHand is the lens of y ~ N(x, 1), with a user's own Bayes' rule.
func byHand() lens.Lens {
	return lens.New(scale(1, 1).Model, func(prior belief.Belief, y []float64) (belief.Belief, error) {
		posterior, _, err := messages.Combine(prior, belief.MeanVar(y[0], 1))
		return posterior, err
	})
}

func TestOwnInversions(t *testing.T) {
	last := invert(lens.Compose(scale(1, 1), byHand()), standard, 3)
	hasMoments(t, must(last.Joint(ctx)), 1e-12, 1, 2, 2./3, 1./3, 1./3, 2./3)
	first := invert(lens.Compose(byHand(), scale(1, 1)), standard, 3)
	hasMoments(t, must(first.Joint(ctx)), 0.04, 1, 2, 2./3, 1./3, 1./3, 2./3)
	if last.Exact() || last.MonteCarlo() || !first.MonteCarlo() {
		t.Error("the answers do not say how they were made")
	}
	f := freeEnergy(lens.Compose(byHand(), byHand(), scale(1, 1)), standard, 3)
	near(t, "F", f.Value, -logNormal(3, 0, 4), 4*f.SE)
	near(t, "its error", f.SE, 0.03, 0.03)

	both := invert(lens.Tensor(byHand(), byHand()), belief.GaussianFromMoments([]float64{0, 0}, []float64{1, 0.5, 0.5, 1}), 2, 4)
	hasMoments(t, must(both.Belief()), 1e-12, 1, 2, 0.5, 0, 0, 0.5)

	// After a copy the prior is singular, and an inversion that respects it is accepted.
	pair := lens.Tensor(scale(1, 1), scale(1, 1))
	own := lens.Compose(lens.Copy(line), lens.New(pair.Model, func(prior belief.Belief, y []float64) (belief.Belief, error) {
		return invert(lens.Exact(pair.Model), prior, y...).Belief()
	}))
	hasMoments(t, must(invert(own, standard, 1, 2).Belief()), 1e-12, 1, 1./3)
	near(t, "its gap", must(own.Gap(ctx, standard, []float64{1, 2})).Value, 0, 1e-12)

	// A product with no closed form is resolved: e^−x · N(1; x, 1) on x > 0 is a half normal.
	hasMean(t, must(invert(byHand(), must(belief.NewGamma(1, 1)), 1).Belief()), math.Sqrt(2/math.Pi), 0.02)

	certain := lens.New(scale(1, 1).Model, func(belief.Belief, []float64) (belief.Belief, error) { return belief.Point(0), nil })
	if gap := must(certain.Gap(ctx, standard, []float64{1})); !math.IsInf(gap.Value, 1) || !freeEnergy(certain, standard, 1).Relative {
		t.Errorf("the gap of a point estimate is %v, want +Inf", gap)
	}

	guess := lens.New(flip(0.1).Model, func(_ belief.Belief, y []float64) (belief.Belief, error) {
		return belief.NewCategorical([]float64{3 - 2*y[0], 1 + 2*y[0]}, nil)
	})
	hasProbs(t, must(invert(lens.Compose(guess, flip(0.2)), categorical(1, 1), 0).Belief()), 1e-12, 0.65, 0.35)
	if f := freeEnergy(guess, categorical(1, 0), 0); !math.IsInf(f.Value, 1) {
		t.Errorf("F is %v for weight on an impossible state, want +Inf", f.Value)
	}
}

func TestGames(t *testing.T) {
	// With a squared error for an energy, and half the entropy: y is N(2, 2/3), and y − x is N(1, 2/3).
	game := scale(1, 1).Play(lens.Game{
		Name:    "fit",
		Energy:  func(x, _, y []float64) float64 { return (y[0] - x[0]) * (y[0] - x[0]) },
		Entropy: func(prior belief.Belief, y []float64) float64 { return y[0] + must(belief.Entropy(prior)) },
	})
	p := invert(lens.Compose(game, scale(1, 1)), standard, 3)
	f := must(p.FreeEnergy(ctx))
	near(t, "the energy", f.Terms[0].Energy, 5./3, 0.08)
	near(t, "the entropy", f.Terms[0].Entropy, 2+must(belief.Entropy(standard)), 0.04)
	if len(f.Terms) != 2 || f.Terms[0].Name != "fit" || f.SE == 0 || !p.Exact() {
		t.Errorf("got %+v", f)
	}
	named := freeEnergy(lens.Compose(scale(1, 1), scale(1, 1)).Play(lens.Game{Name: "both"}), standard, 3)
	near(t, "F under one name", named.Value, -logNormal(3, 0, 3), 1e-12)
	near(t, "the terms", float64(len(named.Terms)), 2, 0)
	near(t, "the gap, which ignores games", must(game.Gap(ctx, standard, []float64{3})).Value, 0, 1e-12)
}

func TestLensAsFactor(t *testing.T) {
	g := graph.New()
	x, y := g.Real("x", 1), g.Reals("y", 2, 1)
	g.Add(factor.Prior(standard), x)
	for i, v := range y {
		g.Add(must(lens.Compose(scale(2, 1), scale(1, 3)).Factor()), v, x)
		g.Observe(v, float64(2+2*i))
	}
	res := must(g.Infer(ctx))
	hasMoments(t, res.Belief(x), 1e-12, 1, 1./3)
	near(t, "log Z", res.LogEvidence(), logNormal(2, 0, 8)+logNormal(4, 1, 6), 1e-12)

	hasProbs(t, must(lens.Tensor(flip(0.1), flip(0.2)).Message([]float64{0, 1})), 1e-12, 0.18, 0.72, 0.02, 0.08)
	hasMoments(t, must(lens.Tensor(scale(1, 1), scale(2, 1)).Message([]float64{3, 4})), 1e-12, 3, 2, 1, 0, 0, 0.25)
	mixture := lens.Compose(flip(0.1), noisy(expr.Select(expr.Choice(0, 2), expr.Const(-1), expr.Const(1)), 1))
	near(t, "a mixture's message", must(mixture.Message([]float64{1})).LogProb([]float64{0}), logNormal(0, 0, 1)+math.Log(0.1+0.9*math.Exp(-2)), 1e-12)
	bent := must(lens.Tensor(noisy(expr.Sin(x0), 1), scale(2, 1)).Message([]float64{3, 4}))
	near(t, "a nonlinear message", bent.LogProb([]float64{1, 1}), logNormal(3, math.Sin(1), 1)+logNormal(4, 2, 1), 1e-12)
}

func TestPosteriorIsSafeToShare(t *testing.T) {
	p := must(lens.Compose(byHand(), scale(1, 1)).Invert(ctx, standard, []float64{3}, lens.NumParticles(256)))
	var wg sync.WaitGroup
	var f [3]float64
	for i := range f {
		wg.Go(func() { must(p.Joint(ctx)); f[i] = must(p.FreeEnergy(ctx)).Value })
	}
	if wg.Wait(); f[0] != f[1] || f[0] != f[2] {
		t.Errorf("one posterior gave the free energies %v", f)
	}
}

func TestErrors(t *testing.T) {
	one, unit := []float64{1}, scale(1, 1)
	giving := func(b belief.Belief) lens.Lens {
		return lens.New(unit.Model, func(belief.Belief, []float64) (belief.Belief, error) { return b, nil })
	}
	points := [][]float64{make([]float64, 1000)}
	floats.Span(points[0], 0, 1)
	collapsed := must(belief.NewSample(points, floats.ScaleTo(make([]float64, 1000), 1e4, points[0])))
	simulator := lens.Open(factor.Generator(1, func(e expr.Expr) expr.Expr { return expr.Add(x0, expr.Sin(e)) }))
	stopped, stop := context.WithCancel(ctx)
	stop()
	for _, c := range []struct {
		err  error
		kind error
		text string
	}{
		{lens.Lens{}.Err(), nil, "zero value"},
		{lens.Compose().Err(), nil, "nothing to compose"},
		{lens.Compose(unit, flip(0.1)).Err(), nil, "gives Real(1), but lens 1 (categorical) takes Discrete(2)"},
		{lens.Tensor(unit, lens.Exact(lens.Open(nil))).Err(), nil, "nil"},
		{lens.Open(factor.Equal(1), lens.Observed).Err(), nil, "2 ports"},
		{lens.Copy(lens.Discrete(0)).Err(), nil, "no states"},
		{lens.Trivial(belief.MeanVar(0, -1)).Err(), nil, "prior"},
		{lens.New(unit.Model, nil).Err(), nil, "nil"},
		{lens.Amortised(unit.Model, nil).Err(), nil, "nil"},
		{lens.Solver(lens.Equilibrium{}).Err(), nil, "function G"},
		{lens.Proximal(byHand()).Err(), lens.ErrUnsupported, "only knows its posterior"},
		{errOf(unit.Invert(ctx, nil, one)), nil, "the prior: belief is nil"},
		{errOf(unit.Invert(ctx, categorical(1, 1), one)), nil, "not about Real(1)"},
		{errOf(unit.Invert(ctx, standard, nil)), nil, "0 coordinates"},
		{errOf(unit.Invert(ctx, standard, []float64{math.NaN()})), nil, "NaN"},
		{errOf(flip(0).Invert(ctx, categorical(1, 1), []float64{2})), nil, "not in Discrete(2)"},
		{errOf(unit.Invert(ctx, standard, one, lens.NumParticles(3))), nil, "3 particles"},
		{errOf(unit.Invert(stopped, standard, one)), context.Canceled, ""},
		{errOf(flip(0).Invert(ctx, categorical(1, 0), one)), lens.ErrContradiction, "impossible"},
		{errOf(lens.Copy(line).Invert(ctx, standard, []float64{1, 2})), lens.ErrContradiction, "copies"},
		{errOf(scale(0, 1).Invert(ctx, belief.NewFlat(1), one)), lens.ErrImproper, "scale"},
		{errOf(lens.Compose(scale(0, 0), giving(standard)).Invert(ctx, standard, one)), lens.ErrContradiction, "cannot make"},
		{errOf(giving(nil).Invert(ctx, standard, one)), nil, "from its inversion"},
		{errOf(giving(belief.NewFlat(1)).Invert(ctx, standard, one)), lens.ErrImproper, ""},
		{errOf(giving(collapsed).Invert(ctx, standard, one)), lens.ErrDegenerate, "ESS"},
		{errOf(unit.Gap(ctx, must(belief.NewSample(points, nil)), one)), lens.ErrUnsupported, "only a sample"},
		{errOf(scale(1, 1e-8).Invert(ctx, must(belief.NewSample(points, nil)), []float64{5})), lens.ErrDegenerate, ""},
		{errOf(lens.Exact(simulator).Invert(ctx, standard, one)), lens.ErrUnsupported, ""},
		{errOf(simulator.LogDensity(one, nil, one)), lens.ErrUnsupported, "no density"},
		{errOf(lens.Compose(lens.Copy(line), lens.Tensor(unit, byHand())).Invert(ctx, standard, []float64{1, 2})), lens.ErrUnsupported, "copies of one value"},
		{errOf(lens.Compose(unit, byHand()).Factor()), lens.ErrUnsupported, "count the prior twice"},
		{errOf(byHand().Message(one)), lens.ErrUnsupported, "count the prior twice"},
		{errOf(byHand().Attach(graph.New(), "l")), lens.ErrUnsupported, "count the prior twice"},
		{errOf(lens.Compose(noisy(expr.Sin(x0), 1), unit).Factor()), lens.ErrUnsupported, "Attach"},
		{errOf(invert(unit, standard, 1).Latent(0)), nil, "no wire 0"},
		{errOf(invert(unit.Play(lens.Game{Energy: func(_, _, _ []float64) float64 { return math.NaN() }}), standard, 1).FreeEnergy(ctx)), nil, "the energy of normal: it is NaN"},
	} {
		if c.err == nil || c.kind != nil && !errors.Is(c.err, c.kind) || !strings.Contains(c.err.Error(), c.text) {
			t.Errorf("got error %v, want %v with %q", c.err, c.kind, c.text)
		}
	}
}
