package factortest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
)

// checkGradient compares a factor's own gradient with differences of its
// log-density, in each continuous coordinate of each point where that is finite.
func checkGradient(f factor.Differentiable, points [][]float64) error {
	// A difference errs by a share of the slope, and by the rounding of the log-density over a short step.
	const ofSlope, ofValue = 1e-4, 1e-6
	n := max(len(points), 17)
	unset := slices.Repeat([]float64{math.NaN()}, len(points[0]))
	x, got, want := repeat(n, points...), repeat(n, unset), repeat(n, unset)
	logF := repeat(n, unset)[0]
	f.Gradient(logF, got, x)
	if !slices.EqualFunc(x, repeat(n, points...), slices.Equal) {
		return errors.New("its Gradient changed its input")
	}
	opaque := tape.Func{Results: 1, Eval: func(dst, x [][]float64) { f.LogDensity(dst[0], x) }}
	opaque.Difference(want, x)

	coordinates := continuous(f.Ports())
	for i := range n {
		point := points[i%len(points)]
		value := logDensity(f, point)
		if !agree(logF[i], value) {
			return fmt.Errorf("at %v: Gradient gives the log-density %v, but LogDensity gives %v", point, logF[i], value)
		}
		for _, d := range coordinates {
			slope := want[d][i]
			allowed := ofSlope*math.Abs(slope) + ofValue*(1+math.Abs(value))
			if special.Finite(allowed) && !(math.Abs(got[d][i]-slope) <= allowed) {
				return fmt.Errorf("at %v: Gradient gives %v in coordinate %d, but LogDensity has the slope %v", point, got[d][i], d, slope)
			}
		}
	}
	return nil
}

// continuous lists the coordinates that are neither states nor counts.
func continuous(ports []factor.Port) (coordinates []int) {
	first := 0
	for _, p := range ports {
		for d := range p.Dim {
			if p.States == 0 && !p.Integer {
				coordinates = append(coordinates, first+d)
			}
		}
		first += p.Dim
	}
	return coordinates
}
