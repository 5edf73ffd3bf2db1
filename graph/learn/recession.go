package learn

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// recession looks for a direction of recession: one along which the evidence has
// risen to s and never falls again, as a separable logistic regression's does. It
// returns nil if there is none. Its largest element is ±1.
//
// An axis with a bound only takes part if the readings have become certain.
// Otherwise a parameter that runs along it is at a bound, which is an answer.
func (o *objective) recession(s summit) []float64 {
	const still, fallen = 1e-6, 1e-3
	candidates := [][]float64{slices.Clone(s.u)}
	if s.measured() {
		newton := opposite(s.step(s.slopes(s.gradient)))
		candidates = append(candidates, newton)
		for _, d := range s.blind() {
			candidates = append(candidates, slices.Clone(d), opposite(d))
		}
	}
	for _, d := range candidates {
		for i, a := range o.axes {
			if a.bounded() && !s.certain() {
				d[i] = 0
			}
		}
		size := floats.Norm(d, math.Inf(1))
		if !(size > 0) {
			continue
		}
		// It looks as far on as the leading parameter has come, and as far back.
		lead := slices.IndexFunc(d, func(x float64) bool { return math.Abs(x) == size })
		a, u := o.axes[lead], s.u[lead]
		reach := max(1, math.Abs(u), math.Abs(u-a.position(a.start))) / size
		if o.height(moved(s.u, reach, d)) < s.height+still && o.height(moved(s.u, -reach, d)) > s.height+fallen {
			floats.Scale(1/size, d)
			return d
		}
	}
	return nil
}

func opposite(d []float64) []float64 { return floats.ScaleTo(make([]float64, len(d)), -1, d) }

// certain reports whether the readings have probability 1.
func (p *point) certain() bool { return math.Abs(p.height) < 1e-4 }

// diverges reports whether axis i takes part in the direction of recession.
func (s summit) diverges(i int) bool { return s.recession != nil && math.Abs(s.recession[i]) > 1e-3 }

// noMaximum says which parameters diverge.
func (o *objective) noMaximum(s summit) string {
	var names []string
	for i, a := range o.axes {
		if s.diverges(i) {
			names = append(names, fmt.Sprintf("%q", a.Name()))
		}
	}
	return "the evidence has no maximum: it keeps rising with ever more extreme values of " + strings.Join(names, ", ")
}
