package factortest_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/factortest"
	"github.com/loupe/loupe/vec"
)

// wait is an exponential waiting time with mean 2, if its two means agree.
type wait struct{ scored, drawn float64 }

func (wait) Ports() []factor.Port { return []factor.Port{factor.Real("t", 1)} }

func (w wait) LogDensity(dst []float64, x [][]float64) {
	vec.Affine(dst, -1/w.scored, x[0], -math.Log(w.scored))
}

func (w wait) Draw(dst, _ [][]float64, rng *vec.Rand) {
	for i := range dst[0] {
		dst[0][i] = -w.drawn * math.Log1p(-rng.Float64())
	}
}

func ExampleCheck() {
	fmt.Println(factortest.Check(wait{scored: 2, drawn: 2}, []float64{1}))
	// Mistaking the rate for the mean is caught.
	fmt.Println(factortest.Check(wait{scored: 2, drawn: 0.5}, []float64{1}) != nil)
	// Output:
	// <nil>
	// true
}

type scribbler struct{ factor.Factor }

func (scribbler) LogDensity(dst []float64, x [][]float64) {
	vec.Mul(x[0], x[0], x[0])
	copy(dst, x[0])
}

type accumulator struct{ factor.Factor }

func (accumulator) LogDensity(dst []float64, x [][]float64) { vec.Add(dst, dst, x[0]) }

type wrongForm struct{ factor.Linear }

func (wrongForm) LogDensity(dst []float64, _ [][]float64) { clear(dst) }

// rayleigh is x·exp(−x²/2) for x > 0, times e to a state. Its gradient is off by the given amounts.
type rayleigh struct{ inValue, inSlope float64 }

func (rayleigh) Ports() []factor.Port {
	return []factor.Port{factor.Discrete("z", 2), factor.Real("x", 1)}
}

func (rayleigh) LogDensity(dst []float64, x [][]float64) {
	for i, v := range x[1] {
		dst[i] = x[0][i] + math.Log(max(v, 0)) - v*v/2
	}
}

func (r rayleigh) Gradient(logF []float64, grad, x [][]float64) {
	r.LogDensity(logF, x)
	for i, v := range x[1] {
		logF[i] += r.inValue
		grad[1][i] = 1/v - v + r.inSlope
	}
}

func TestChecksAGradient(t *testing.T) {
	points := [][]float64{{0, 1}, {1, 2.5}, {0, 1e-4}, {1, -1}}
	if err := factortest.Check(rayleigh{}, points...); err != nil {
		t.Error(err)
	}
	for want, f := range map[string]rayleigh{"gives the log-density": {inValue: 1e-3}, "in coordinate 1": {inSlope: 1e-3}} {
		if err := factortest.Check(f, points...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestFindsFaults(t *testing.T) {
	one := factor.Observation(1, 0)
	for want, f := range map[string]factor.Factor{
		"changed its input": scribbler{one},
		"in a block":        accumulator{one},
		"Form gives":        wrongForm{one.(factor.Linear)},
		"Draw puts":         wait{2, 2.2},
	} {
		if err := factortest.Check(f, []float64{3}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
