package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/stream"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/vec"
)

// A state of five coordinates has the law N(mean, 25·I). Its first two are a
// position, whose distances to some beacons are read.
const (
	rangeDim         = 5
	priorSD, rangeSD = 5, 0.05
)

// A spelling is one way to give a stream the same problem.
type spelling int

const (
	formula   spelling = iota // one reading of all the distances
	opaque                    // the same, through a Go function of the whole state
	oneByOne                  // a reading for each beacon
	afterStep                 // one reading, after a step that adds the last of the variance
	spellings
)

type rangeProblem struct {
	mean, distances []float64
	beacons         [][2]float64
}

func newRangeProblem(beacons int, rng *rand.Rand) rangeProblem {
	var p rangeProblem
	for range rangeDim {
		p.mean = append(p.mean, 3*rng.NormFloat64())
	}
	x, y := p.mean[0]+priorSD*rng.NormFloat64(), p.mean[1]+priorSD*rng.NormFloat64()
	for range beacons {
		b := [2]float64{20*rng.Float64() - 10, 20*rng.Float64() - 10}
		p.beacons = append(p.beacons, b)
		p.distances = append(p.distances, math.Hypot(x-b[0], y-b[1])+rangeSD*rng.NormFloat64())
	}
	return p
}

// solve returns a default stream that has the readings.
func (p rangeProblem) solve(how spelling, seed uint64) (*stream.Stream, error) {
	state, noise := expr.Arg(0, rangeDim), expr.Const(rangeSD*rangeSD)
	var each []expr.Expr
	for _, b := range p.beacons {
		east, north := expr.Sub(expr.Index(state, 0), expr.Const(b[0])), expr.Sub(expr.Index(state, 1), expr.Const(b[1]))
		each = append(each, expr.Sqrt(expr.Add(expr.Mul(east, east), expr.Mul(north, north))))
	}
	spec, cov := stream.Spec{Sensors: sensor(factor.Normal(expr.Stack(each...), noise)), Seed: seed}, dense.Identity(rangeDim)
	variance, readings := float64(priorSD*priorSD), []stream.Reading{{Time: 1, Value: p.distances}}
	switch how {
	case opaque:
		spec.Sensors = sensor(factor.Normal(expr.Apply(func(dst, x []float64) {
			for k, b := range p.beacons {
				dst[k] = math.Hypot(x[0]-b[0], x[1]-b[1])
			}
		}, len(p.beacons), state), noise))
	case oneByOne:
		spec.Sensors, readings = map[string]factor.Factor{}, nil
		for k, distance := range each {
			spec.Sensors[strconv.Itoa(k)] = factor.Normal(distance, noise)
			readings = append(readings, stream.Reading{Time: 1, Sensor: strconv.Itoa(k), Value: p.distances[k : k+1]})
		}
	case afterStep:
		spec.Step, variance = factor.Normal(state, expr.Const(1)), variance-1
	}
	vec.Affine(cov, variance, cov, 0)
	spec.Prior = belief.GaussianFromMoments(p.mean, cov)
	model, err := stream.Compile(spec)
	if err != nil {
		return nil, err
	}
	s, err := model.Start(0)
	for k := 0; k < len(readings) && err == nil; k++ {
		err = s.Add(readings[k])
	}
	return s, err
}

// quadrature returns the posterior of the position, on a polar grid about the first beacon.
func (p rangeProblem) quadrature() (x [2][]float64, w []float64, logZ float64) {
	const step = rangeSD / 4
	logNormal := func(offset, sd float64) float64 { return -offset*offset/(2*sd*sd) - math.Log(sd*math.Sqrt(2*math.Pi)) }
	for radius := max(step/2, p.distances[0]-7*rangeSD); radius < p.distances[0]+7*rangeSD; radius += step {
		count := math.Ceil(2*math.Pi*radius/step) + 16
		for k := 0.0; k < count; k++ {
			sin, cos := math.Sincos(2 * math.Pi * k / count)
			east, north := p.beacons[0][0]+radius*cos, p.beacons[0][1]+radius*sin
			if math.Abs(math.Hypot(east-p.beacons[1][0], north-p.beacons[1][1])-p.distances[1]) > 10*rangeSD {
				continue
			}
			log := math.Log(step*2*math.Pi*radius/count) + logNormal(east-p.mean[0], priorSD) + logNormal(north-p.mean[1], priorSD)
			for j, b := range p.beacons {
				log += logNormal(math.Hypot(east-b[0], north-b[1])-p.distances[j], rangeSD)
			}
			x[0], x[1], w = append(x[0], east), append(x[1], north), append(w, log)
		}
	}
	logZ = vec.LogSumExp(w)
	vec.ExpShift(w, w, logZ)
	return x, w, logZ
}

// check returns the first way in which the stream's answer is wrong, or "".
func (p rangeProblem) check(s *stream.Stream) (string, error) {
	b, err := s.Belief()
	if err != nil {
		return "", err
	}
	position, weights, wantLogZ := p.quadrature()
	for d := range rangeDim {
		x := floats.Span(make([]float64, 4001), p.mean[d]-8*priorSD, p.mean[d]+8*priorSD)
		w := make([]float64, len(x))
		for i, v := range x {
			w[i] = distuv.Normal{Mu: p.mean[d], Sigma: priorSD}.Prob(v)
		}
		if d < len(position) {
			x, w = position[d], slices.Clone(weights)
			stat.SortWeighted(x, w)
		}
		fault, err := compare(b, d, x, w, 0)
		if fault != "" || err != nil {
			return fault, err
		}
	}
	logZ, se, err := s.LogEvidence()
	if math.Abs(logZ-wantLogZ) > 0.1+3*se {
		return fmt.Sprintf("the log evidence is %.4g ± %.2g, want %.4g", logZ, se, wantLogZ), err
	}
	return "", err
}

// tryRanges solves n random problems, in each spelling by turns. It lists those
// that were wrong, and those that were refused.
func tryRanges(beacons, n int) (wrong, refused []string) {
	for i := range n {
		p := newRangeProblem(beacons, rand.New(rand.NewPCG(uint64(beacons), uint64(i))))
		fault := ""
		s, err := p.solve(spelling(i)%spellings, uint64(i))
		if err == nil {
			fault, err = p.check(s)
		}
		switch {
		case err != nil:
			refused = append(refused, fmt.Sprintf("problem %d: %v", i, err))
		case fault != "":
			wrong = append(wrong, fmt.Sprintf("problem %d: %s", i, fault))
		}
	}
	return wrong, refused
}

func reportRanges(n int) {
	for _, beacons := range []int{2, 3} {
		began := time.Now()
		wrong, refused := tryRanges(beacons, n)
		fmt.Printf("%d updates by %d beacons: %d wrong, %d refused, in %.0f s\n", n, beacons, len(wrong), len(refused), time.Since(began).Seconds())
		for _, line := range slices.Concat(wrong, refused) {
			fmt.Println(" ", line)
		}
	}
}
