package property_test

import (
	"fmt"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/messages"
	"github.com/loupe/loupe/property"
)

// Averaging is idempotent, at the price of associativity.
func ExampleAlgebra_Search() {
	average := property.Algebra[float64]{
		Values:   rapid.SampledFrom([]float64{0, 1, 2}),
		Combine:  func(a, b float64) (float64, error) { return (a + b) / 2, nil },
		Distance: func(a, b float64) float64 { return max(a-b, b-a) },
	}
	for _, law := range []property.Law{property.Idempotence, property.Associativity} {
		finding, _ := average.Search(law)
		fmt.Println(finding)
	}
	// Output:
	// idempotence holds in 10000 cases
	// associativity fails: gap 0.25
	//   a = 0, b = 0, c = 1: (a·b)·c = 0.5, a·(b·c) = 0.25
}

// Under a combine that is not associative, the last reading counts double.
func ExamplePropagate() {
	average := func(a, b belief.Belief) (belief.Belief, error) { return messages.Damp(a, b, 0.5) }
	for _, readings := range [][]float64{{0, 0, 12}, {12, 0, 0}} {
		g := graph.New()
		x := g.Real("x", 1)
		for _, y := range readings {
			g.Add(factor.Observation(3, y), x)
		}
		lawful, _ := property.Propagate(g, property.Product)
		averaged, _ := property.Propagate(g, average)
		fmt.Println(lawful[x], averaged[x])
	}
	// Output:
	// N(4, 1) N(6, 3)
	// N(4, 1) N(3, 3)
}
