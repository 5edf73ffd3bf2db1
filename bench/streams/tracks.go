package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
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

// A track is a scalar state, whose beliefs a grid gives exactly. It starts at
// N(0, prior²) and moves to N(move(x), noise²), unless move is nil.
type track struct {
	name         string
	prior, noise float64
	move         func(x float64) float64
	linear       float64 // the slope of move, if it is a line through 0
	sensor       func(x expr.Expr) factor.Factor
	logLik       func(y, x float64) float64
	read         func(t int, x float64, rng *rand.Rand) float64
	steps        int
	reach, cell  float64 // of the grid
}

func normalSensor(sd float64, h func(float64) float64) (func(expr.Expr) factor.Factor, func(y, x float64) float64) {
	return func(x expr.Expr) factor.Factor {
			return factor.Normal(expr.Apply(func(dst, x []float64) { dst[0] = h(x[0]) }, 1, x), expr.Const(sd*sd))
		}, func(y, x float64) float64 {
			return distuv.Normal{Mu: h(x), Sigma: sd}.LogProb(y)
		}
}

func tracks() []track {
	same := func(x float64) float64 { return x }
	level := track{prior: 1.5, noise: 0.7, move: func(x float64) float64 { return 0.9 * x }, linear: 0.9, steps: 16, reach: 40, cell: 0.04}

	sharp := level
	sharp.name, sharp.reach, sharp.cell, sharp.steps = "sharp readings", 8, 0.001, 8
	sharp.sensor, sharp.logLik = normalSensor(0.002, same)
	sharp.read = func(_ int, x float64, rng *rand.Rand) float64 { return x + 0.002*rng.NormFloat64() }

	outlier := level
	outlier.name = "an outlier of 20 deviations"
	outlier.sensor, outlier.logLik = normalSensor(1, same)
	outlier.read = func(t int, x float64, rng *rand.Rand) float64 {
		if t == 14 {
			return x + 20
		}
		return x + rng.NormFloat64()
	}

	heavy := level
	heavy.name = "a heavy-tailed sensor, and wild readings"
	heavy.sensor = func(x expr.Expr) factor.Factor { return factor.StudentT(expr.Const(4), x, expr.Const(0.5)) }
	heavy.logLik = func(y, x float64) float64 { return distuv.StudentsT{Mu: x, Sigma: 0.5, Nu: 4}.LogProb(y) }
	heavy.read = func(_ int, x float64, rng *rand.Rand) float64 {
		if rng.Float64() < 0.15 {
			return x + 8*rng.NormFloat64()
		}
		return x + 0.5*rng.NormFloat64()
	}

	shift := heavy
	shift.name = "a heavy-tailed sensor, and a jump"
	shift.read = func(t int, x float64, rng *rand.Rand) float64 {
		return x + float64(8*min(t/10, 1)) + 0.5*rng.NormFloat64()
	}

	growth := track{name: "a curved step, and a squared reading", prior: 2, noise: 2, steps: 8, reach: 35, cell: 0.03}
	growth.move = func(x float64) float64 { return x/2 + 15*x/(1+x*x) + 1 }
	growth.sensor, growth.logLik = normalSensor(1, func(x float64) float64 { return x * x / 20 })
	growth.read = func(_ int, x float64, rng *rand.Rand) float64 { return x*x/20 + rng.NormFloat64() }

	counts := track{name: "counts of a static rate", prior: 4, steps: 40, reach: 25, cell: 0.002}
	counts.sensor = func(x expr.Expr) factor.Factor { return factor.PoissonLog(x) }
	counts.logLik = func(y, x float64) float64 { return distuv.Poisson{Lambda: math.Exp(x)}.LogProb(y) }
	counts.read = func(_ int, x float64, rng *rand.Rand) float64 {
		return distuv.Poisson{Lambda: math.Exp(min(x, 3)), Src: rng}.Rand()
	}
	return []track{sharp, outlier, heavy, shift, growth, counts}
}

// spec puts the track in coordinate 0 of a state whose others are idle, so that
// dim decides between particles and Gaussians.
func (k track) spec(dim int) stream.Spec {
	state, cov := expr.Arg(0, dim), dense.Identity(dim)
	cov[0] = k.prior * k.prior
	spec := stream.Spec{Prior: belief.GaussianFromMoments(make([]float64, dim), cov), Sensors: sensor(k.sensor(expr.Index(state, 0))), Lag: lookBack}
	noise := expr.Const(k.noise * k.noise)
	switch {
	case k.linear != 0:
		spec.Step = factor.Normal(expr.Mul(expr.Const(k.linear), state), noise)
	case k.move != nil:
		spec.Step = factor.Normal(expr.Apply(func(dst, x []float64) {
			vec.Affine(dst, 0.5, x, 0)
			dst[0] = k.move(x[0])
		}, dim, state), noise)
	}
	return spec
}

const lookBack = 2

// A grid holds a track's beliefs as the masses of its cells.
type grid struct {
	track
	x []float64
}

// link calls visit with the chance of moving from each cell that has weight to each cell.
func (g grid) link(w []float64, visit func(from, to int, p float64)) {
	for i, weight := range w {
		switch {
		case weight < 1e-200:
		case g.move == nil:
			visit(i, i, 1)
		default:
			mean := g.move(g.x[i])
			for j, x := range g.x {
				if z := (x - mean) / g.noise; z*z < 700 {
					visit(i, j, g.cell*math.Exp(-z*z/2)/(g.noise*math.Sqrt(2*math.Pi)))
				}
			}
		}
	}
}

// solve returns the belief after each reading, the last belief but lookBack given them all, and the log evidence.
func (g grid) solve(ys []float64) (filtered [][]float64, smoothed []float64, logZ float64) {
	w, predicted := make([]float64, len(g.x)), belief.NewBlock(len(ys), len(g.x))
	for i, x := range g.x {
		w[i] = g.cell * distuv.Normal{Sigma: g.prior}.Prob(x)
	}
	for t, y := range ys {
		if t == 0 { // the first reading is at the start
			copy(predicted[0], w)
		} else {
			g.link(w, func(from, to int, p float64) { predicted[t][to] += w[from] * p })
		}
		w = slices.Clone(predicted[t])
		for i, x := range g.x {
			w[i] *= math.Exp(g.logLik(y, x))
		}
		mass := vec.Sum(w)
		floats.Scale(1/mass, w)
		filtered, logZ = append(filtered, w), logZ+math.Log(mass)
	}
	smoothed = w
	for t := len(ys) - 2; t >= len(ys)-1-lookBack; t-- {
		earlier := make([]float64, len(g.x))
		g.link(filtered[t], func(from, to int, p float64) {
			if smoothed[to] > 0 {
				earlier[from] += filtered[t][from] * p / predicted[t+1][to] * smoothed[to]
			}
		})
		smoothed = earlier
	}
	return filtered, smoothed, logZ
}

// compare says how coordinate d of b differs from the ascending points x with
// weights w, each the middle of a cell. It returns "" if b keeps the promise.
func compare(b belief.Belief, d int, x, w []float64, cell float64) (string, error) {
	mean, cov, err := belief.Moments(b)
	if err != nil {
		return "", err
	}
	sd := math.Sqrt(cov.At(d, d))
	wantMean, wantSD := stat.PopMeanStdDev(x, w)
	if math.Abs(mean[d]-wantMean) > 0.1*wantSD || math.Abs(sd/wantSD-1) > 0.1 {
		return fmt.Sprintf("coordinate %d is %.4g ± %.4g, want %.4g ± %.4g", d, mean[d], sd, wantMean, wantSD), nil
	}
	for _, level := range []float64{0.05, 0.95} {
		got, err := belief.Quantile(b, d, level)
		if err != nil {
			return "", err
		}
		// Where a mode holds just 5%, the point jumps between modes. So the level has a little room.
		const room = 0.003
		low, high := stat.Quantile(level-room, stat.Empirical, x, w), stat.Quantile(level+room, stat.Empirical, x, w)
		slack := 0.2*wantSD + cell/2
		if got < low-slack || got > high+slack {
			return fmt.Sprintf("the %v point of coordinate %d is %.4g, want %.4g within %.2g", level, d, got, (low+high)/2, slack), nil
		}
	}
	return "", nil
}

// try follows one simulated track, and lists the beliefs that break the promise.
func (k track) try(dim int, seed uint64) (wrong []string, err error) {
	rng := rand.New(rand.NewPCG(seed, 7))
	ys, x := make([]float64, k.steps), k.prior*rng.NormFloat64()
	for t := range ys {
		ys[t] = k.read(t, x, rng)
		if k.move != nil {
			x = k.move(x) + k.noise*rng.NormFloat64()
		}
	}
	g := grid{k, floats.Span(make([]float64, int(math.Round(2*k.reach/k.cell))+1), -k.reach, k.reach)}
	filtered, smoothed, wantLogZ := g.solve(ys)

	spec := k.spec(dim)
	spec.Seed = seed
	model, err := stream.Compile(spec)
	if err != nil {
		return nil, err
	}
	s, err := model.Start(1)
	check := func(at float64, want []float64) error {
		b, err := s.At(at)
		if err != nil {
			return err
		}
		fault, err := compare(b, 0, g.x, want, g.cell)
		if fault != "" {
			wrong = append(wrong, fmt.Sprintf("seed %d, time %v of %v: %s", seed, at, s.Now(), fault))
		}
		return err
	}
	for t := 0; t < len(ys) && err == nil; t++ {
		err = s.Add(stream.Reading{Time: float64(t + 1), Value: ys[t : t+1]})
		if err == nil {
			err = check(s.Now(), filtered[t])
		}
	}
	if err == nil {
		err = check(s.Now()-lookBack, smoothed)
	}
	if err != nil {
		return wrong, err
	}
	logZ, se, err := s.LogEvidence()
	if math.Abs(logZ-wantLogZ) > 0.1+3*se {
		wrong = append(wrong, fmt.Sprintf("seed %d: the log evidence is %.5g ± %.2g, want %.5g", seed, logZ, se, wantLogZ))
	}
	return wrong, err
}

func reportTracks(n int) {
	for _, k := range tracks() {
		for _, dim := range []int{1, 5} {
			var wrong, refused []string
			began := time.Now()
			for seed := range uint64(n) {
				faults, err := k.try(dim, seed)
				wrong = append(wrong, faults...)
				if err != nil {
					refused = append(refused, fmt.Sprintf("seed %d: %v", seed, err))
				}
			}
			fmt.Printf("%s, in %d dimensions: %d of %d answers wrong, %d of %d streams refused, in %.0f s\n",
				k.name, dim, len(wrong), n*(k.steps+2), len(refused), n, time.Since(began).Seconds())
			for _, line := range slices.Concat(wrong[:min(len(wrong), 8)], refused) {
				fmt.Println(" ", line)
			}
		}
	}
}
