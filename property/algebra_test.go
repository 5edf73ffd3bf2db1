package property_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/loupe/loupe/internal/fixture"
	"github.com/loupe/loupe/property"
	"github.com/loupe/loupe/vec"
)

func init() { fixture.SeedRapid() }

// A spy is a test that only remembers its failures.
type spy struct{ failures string }

func (*spy) Helper()                             {}
func (s *spy) Errorf(format string, args ...any) { s.failures += fmt.Sprintf(format, args...) }

func integers(combine func(a, b int) (int, error)) property.Algebra[int] {
	return property.Algebra[int]{
		Values:   rapid.IntRange(0, 1000),
		Combine:  combine,
		Distance: func(a, b int) float64 { return math.Abs(float64(a - b)) },
		Units:    rapid.Just(0),
		Clamps:   rapid.Just(1000),
	}
}

func TestLawsOfAnyType(t *testing.T) {
	greater := integers(func(a, b int) (int, error) { return max(a, b), nil })
	property.Holds(t, greater, property.Idempotence, property.Commutativity, property.Associativity, property.Unit, property.Dominance)

	minus := integers(func(a, b int) (int, error) { return a - b, nil })
	for law, smallest := range map[property.Law][]int{
		property.Idempotence: {1}, property.Commutativity: {0, 1}, property.Associativity: {0, 0, 1},
		property.Unit: {1, 0}, property.Dominance: {0, 1000},
	} {
		if f := property.Fails(t, minus, law); !slices.Equal(f.Operands, smallest) {
			t.Errorf("not the smallest: %v", f)
		}
	}
	if _, err := os.Stat("testdata/rapid"); err == nil {
		t.Error("the search left files behind")
	}
}

func TestAssertionsCanFail(t *testing.T) {
	plus := integers(func(a, b int) (int, error) { return a + b, nil })
	refuse := integers(func(int, int) (int, error) { return 0, errors.New("no") })
	ordered := integers(func(a, b int) (int, error) {
		if a > b {
			return 0, errors.New("out of order")
		}
		return b, nil
	})
	crash := integers(func(a, b int) (int, error) { return a / b, nil })
	blind := plus
	blind.Distance = func(int, int) float64 { return math.NaN() }
	for want, assert := range map[string]func(property.TB){
		"a = 1: a·a = 2, a = 1": func(t property.TB) { property.Holds(t, plus, property.Idempotence) },
		"no counterexample":     func(t property.TB) { property.Fails(t, plus, property.Commutativity) },
		"never tested":          func(t property.TB) { property.Holds(t, refuse, property.Commutativity) },
		"out of order":          func(t property.TB) { property.Holds(t, ordered, property.Commutativity) },
		"divide by zero":        func(t property.TB) { property.Fails(t, crash, property.Unit) },
		"gap ∞":                 func(t property.TB) { property.Holds(t, blind, property.Unit) },
		"unknown law":           func(t property.TB) { property.Holds(t, plus, "symmetry") },
		"no generator":          func(t property.TB) { property.Holds(t, property.Algebra[int]{}, property.Unit) },
		"needs a Combine": func(t property.TB) {
			property.Holds(t, property.Algebra[int]{Values: plus.Values}, property.Idempotence)
		},
	} {
		var s spy
		if assert(&s); !strings.Contains(s.failures, want) {
			t.Errorf("got %q, want %q", s.failures, want)
		}
	}
}

// Each combine joins lists, and goes wrong on one triple in a hundred of the generator's range.
func TestARareFailureIsFound(t *testing.T) {
	const width = 0.2154 // its cube is 0.01
	scale := func(n int) *rapid.Generator[float64] {
		return rapid.Map(rapid.IntRange(0, n), func(i int) float64 { return float64(i) / float64(n) })
	}
	for name, values := range map[string]*rapid.Generator[float64]{"few": scale(1000), "many": scale(1e9), "floats": rapid.Float64Range(0, 1)} {
		for seed, low := range []float64{0.1, 0.4, 1 - width} {
			inside := func(x []float64) bool { return slices.Min(x) >= low && slices.Max(x) <= low+width }
			alg := property.Algebra[[]float64]{
				Values: rapid.Map(values, func(x float64) []float64 { return []float64{x} }),
				Combine: func(a, b []float64) ([]float64, error) {
					all := slices.Concat(a, b)
					if len(a) == 2 && inside(all) {
						all[0]++
					}
					return all, nil
				},
				Distance: func(a, b []float64) float64 { return floats.Distance(a, b, 1) },
				Seed:     uint64(seed),
			}
			f, err := alg.Search(property.Associativity)
			if err != nil || f.Verdict != property.Broken || !inside(slices.Concat(f.Operands...)) {
				t.Errorf("%s, from %v: got %v, %v", name, low, f, err)
			}
		}
	}
}

func TestACombineThatChangesItsOperandsIsAnError(t *testing.T) {
	type box struct{ n *int } // which prints only an address
	boxed := func(n int) box { return box{&n} }
	boxes := property.Algebra[box]{
		Values: rapid.Map(rapid.IntRange(0, 9), boxed),
		Combine: func(a, b box) (box, error) {
			*a.n += *b.n
			return a, nil
		},
		Distance: func(a, b box) float64 { return math.Abs(float64(*a.n - *b.n)) },
	}
	clouds := boxes
	clouds.Particles = func(b box, _ int, _ *vec.Rand) (box, error) { return boxed(*b.n), nil }
	sharedSets := property.Algebra[map[int]bool]{
		Values: rapid.SampledFrom([]map[int]bool{{1: true}, {2: true}}),
		Combine: func(a, b map[int]bool) (map[int]bool, error) {
			maps.Copy(a, b)
			return a, nil
		},
		Distance: property.Exactly(maps.Equal[map[int]bool, map[int]bool]),
	}
	failure := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"fresh values":  failure(boxes.Search(property.Idempotence)),
		"particles":     failure(clouds.Search(property.Associativity)),
		"shared values": failure(sharedSets.Search(property.Commutativity)),
		"one case":      failure(sharedSets.Measure(property.Commutativity, map[int]bool{1: true}, map[int]bool{2: true})),
	} {
		if err == nil || !strings.Contains(err.Error(), "changed its operand") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFillingACacheIsNoChange(t *testing.T) {
	type cached struct{ n, uses int }
	property.Holds(t, property.Algebra[*cached]{
		Values: rapid.Map(rapid.IntRange(0, 9), func(n int) *cached { return &cached{n: n} }),
		Combine: func(a, b *cached) (*cached, error) {
			a.uses++
			return &cached{n: a.n + b.n}, nil
		},
		Distance: property.Exactly(func(a, b *cached) bool { return a.n == b.n }),
	}, property.Commutativity)
}

func TestASearchIgnoresRapidsFlags(t *testing.T) {
	alg := integers(func(a, b int) (int, error) { return min(a+b, a+500), nil })
	want := property.Fails(t, alg, property.Commutativity)
	for name, value := range map[string]string{"rapid.checks": "1", "rapid.seed": "99", "rapid.shrinktime": "0s"} {
		setting := flag.Lookup(name).Value
		old := setting.String()
		t.Cleanup(func() { _ = setting.Set(old) })
		if setting.Set(value) != nil {
			t.Fatalf("cannot set %s", name)
		}
	}
	got := property.Fails(t, alg, property.Commutativity)
	if got.Cases != want.Cases || !slices.Equal(got.Operands, want.Operands) || got.Operands[0]+got.Operands[1] != 501 {
		t.Errorf("got %v after %d cases, and before %v after %d", got, got.Cases, want, want.Cases)
	}
}

// An estimate is a number with a Monte Carlo error.
type estimate struct{ value, n, noise float64 }

// noisySum adds estimates. Each sum has noise of order 1/√n, and a bias that
// favours the left operand.
func noisySum(bias func(n float64) float64) property.Algebra[estimate] {
	return property.Algebra[estimate]{
		Values: rapid.Map(rapid.IntRange(0, 9), func(v int) estimate { return estimate{value: float64(v)} }),
		Combine: func(a, b estimate) (estimate, error) {
			return estimate{a.value*(1+bias(a.n)) + b.value + a.noise, a.n, b.noise}, nil
		},
		Distance: func(a, b estimate) float64 { return math.Abs(a.value - b.value) },
		Particles: func(e estimate, n int, rng *vec.Rand) (estimate, error) {
			z := make([]float64, 1)
			rng.Normal(z)
			return estimate{e.value, float64(n), z[0] / math.Sqrt(float64(n))}, nil
		},
	}
}

func TestNoiseIsNoBrokenLaw(t *testing.T) {
	for _, c := range []struct {
		name string
		bias func(n float64) float64
		want property.Verdict
	}{
		{"noise alone", func(float64) float64 { return 0 }, property.Fading},
		{"a bias that vanishes", func(n float64) float64 { return 10 / math.Cbrt(n) }, property.Fading},
		{"a bias that stays", func(float64) float64 { return 0.5 }, property.Broken},
		{"one that only many particles reveal", func(float64) float64 { return 0.02 }, property.Broken},
	} {
		f, err := noisySum(c.bias).Search(property.Commutativity)
		if err != nil || f.Verdict != c.want || len(f.Sizes) != 3 {
			t.Errorf("%s: got %v, error %v", c.name, f, err)
		}
	}
}
