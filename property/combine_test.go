package property_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/messages"
	"github.com/loupe/loupe/property"
	"github.com/loupe/loupe/ratio"
	"github.com/loupe/loupe/vec"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// scaled is a belief times exp(logZ), so that the laws cover the evidence too.
type scaled struct {
	belief.Belief
	logZ float64
}

func TestCombineAndItsEvidenceAreLawful(t *testing.T) {
	soft := rapid.OneOf(property.AsBeliefs(property.Gaussians(3)), property.AsBeliefs(property.Potentials(3)),
		property.AsBeliefs(property.Likelihoods(3).Filter(func(g *belief.Gaussian) bool { return !g.Singular() })))
	for _, values := range []*rapid.Generator[belief.Belief]{soft, property.AsBeliefs(property.Categoricals(4))} {
		property.Holds(t, property.Algebra[scaled]{
			Values: rapid.Map(values, func(b belief.Belief) scaled { return scaled{b, 0} }),
			Combine: func(a, b scaled) (scaled, error) {
				product, logZ, err := messages.Combine(a.Belief, b.Belief)
				return scaled{product, a.logZ + b.logZ + logZ}, err
			},
			Distance: func(a, b scaled) float64 {
				x := make([]float64, a.Dim())
				if left, right := a.LogProb(x)+a.logZ, b.LogProb(x)+b.logZ; left != right {
					return math.Abs(left - right)
				}
				return 0
			},
			Tolerance: 1e-9,
		}, property.Commutativity, property.Associativity)
	}
}

func TestCombineIsLawfulInAnyDimension(t *testing.T) {
	for dim := 2; dim <= 4; dim++ {
		alg := property.Algebra[belief.Belief]{
			Values: property.Beliefs(dim), Combine: property.Product, Distance: property.Gap, Tolerance: 1e-8, Cases: 1000,
			Units: property.AsBeliefs(rapid.Just(belief.NewFlat(dim))), Clamps: property.AsBeliefs(property.Diracs(dim)),
		}
		property.Holds(t, alg, property.Commutativity, property.Associativity, property.Unit, property.Dominance)
		property.Fails(t, alg, property.Idempotence)
	}
}

func TestReweightingTwiceSquaresTheWeights(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, r := property.Samples(2, 50).Draw(t, "q"), property.Ratios(2).Draw(t, "r")
		once := must(ratio.Reweight(q, r, ratio.AcceptCollapse())).Sample
		twice := must(ratio.Reweight(once, r, ratio.AcceptCollapse())).Sample
		w := once.Weights()
		for i, got := range twice.Weights() {
			if want := w[i] * w[i] / vec.Dot(w, w); math.Abs(got-want) > 1e-10 {
				t.Fatalf("weight %d is %v, want %v", i, got, want)
			}
		}
	})
}

// Twice by p/q gives p²/q, whose precision is 2/v − ¼.
func TestReweightingTwiceMovesAwayFromP(t *testing.T) {
	q := belief.MeanVar(0, 4)
	cloud := must(belief.Draw(q, 20000, vec.NewRand(1, 0)))
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Float64Range(0.5, 2).Draw(t, "variance")
		p := belief.MeanVar(rapid.Float64Range(-1, 1).Draw(t, "mean"), v)
		once := must(ratio.Reweight(cloud, ratio.Gaussians(p, q))).Sample
		twice := must(ratio.Reweight(once, ratio.Gaussians(p, q))).Sample
		_, cov, _ := twice.Moments()
		if property.Gap(once, p) > 0.04 || property.Gap(twice, p) < 0.15 || math.Abs(cov.At(0, 0)*(2/v-0.25)-1) > 0.05 {
			t.Fatalf("once is %v from p, and twice %v with variance %v", property.Gap(once, p), property.Gap(twice, p), cov.At(0, 0))
		}
	})
}

func TestPoolIsLawfulBitForBit(t *testing.T) {
	beliefs := rapid.OneOf(property.Beliefs(2), property.AsBeliefs(property.Samples(2, 100)))
	property.Holds(t, property.Algebra[messages.Pool]{
		Values:  property.Pools(property.Messages(beliefs)),
		Combine: messages.Pool.Merge,
		Cases:   1000,
		Distance: property.Exactly(func(p, q messages.Pool) bool {
			a, logA, errA := p.Belief()
			b, logB, errB := q.Belief()
			return p.Equal(q) && belief.Equal(a, b) && logA == logB && (errA == nil) == (errB == nil)
		}),
	}, property.Idempotence, property.Commutativity, property.Associativity)
}
