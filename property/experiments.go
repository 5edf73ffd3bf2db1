package property

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/messages"
)

// An experiment is an algebra of any type, with a name.
type experiment struct {
	operation string
	search    func(law Law, seed uint64) (Cell, error)
}

// experimentCases is fewer than the default, since beliefs are slow to combine and compare.
const experimentCases = particleCases

func named[T any](operation string, alg Algebra[T]) experiment {
	return experiment{operation, func(law Law, seed uint64) (Cell, error) {
		alg.Cases, alg.Seed = experimentCases, seed
		f, err := alg.Search(law)
		return f.cell(), err
	}}
}

func experiments() []experiment {
	return []experiment{
		named("reweight by a ratio", reweighting()),
		named("left cloud by right's kernel", leftKernel(fewPoints())),
		named("the same, as the clouds grow", leftKernel(growing(opaqueDraws))),
		named("left cloud by right/left", rightOverLeft()),
		named("resample between products", resampling()),
		named("match moments between products", momentMatching()),
		named("floor the weights", flooring()),
		named("send a posterior as a message", posteriorAsMessage()),
		named("messages.Combine", combining()),
		named("messages.Combine of two clouds", combiningClouds()),
		named("messages.Pool", pooling()),
	}
}

const rounding = 1e-8

func combining() Algebra[belief.Belief] {
	return Algebra[belief.Belief]{
		Values: Beliefs(1), Combine: Product, Distance: Gap, Tolerance: rounding,
		Units: AsBeliefs(rapid.Just(belief.NewFlat(1))), Clamps: AsBeliefs(Diracs(1)),
	}
}

func combiningClouds() Algebra[cloud] {
	alg := growing(opaqueDraws)
	alg.Combine = func(a, b cloud) (cloud, error) {
		product, err := Product(a.Belief, b.Belief)
		return cloud{product}, err
	}
	alg.Units = rapid.Just(cloud{belief.NewFlat(1)})
	alg.Clamps = rapid.Map(Diracs(1), func(p *belief.Dirac) cloud { return cloud{p} })
	return alg
}

// A pool prints its sources.
type pool struct{ messages.Pool }

func (p pool) String() string { return fmt.Sprint(slices.Collect(p.All())) }

// pooling compares the pools' beliefs with no tolerance at all.
func pooling() Algebra[pool] {
	wrap := func(p messages.Pool) pool { return pool{p} }
	soft := rapid.OneOf(AsBeliefs(Gaussians(1)), AsBeliefs(Potentials(1)), AsBeliefs(Samples(1, 200)))
	return Algebra[pool]{
		Values: rapid.Map(Pools(Messages(soft)), wrap),
		Combine: func(a, b pool) (pool, error) {
			merged, err := a.Merge(b.Pool)
			_, clamped := merged.Lookup("clamp")
			if clamped { // dominance allows a refusal, which a pool makes only when it is read
				_, _, err = merged.Belief()
			}
			return pool{merged}, err
		},
		Distance: Exactly(func(a, b pool) bool {
			x, _, errA := a.Belief()
			y, _, errB := b.Belief()
			return (errA == nil) == (errB == nil) && belief.Equal(x, y)
		}),
		Units: rapid.Just(pool{}),
		Clamps: rapid.Map(Diracs(1), func(p *belief.Dirac) pool {
			return pool{must(messages.NewPool(messages.Message{Source: "clamp", Belief: p}))}
		}),
	}
}
