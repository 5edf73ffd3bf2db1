package outer

import (
	"math"
	"slices"

	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// chains is the number that run together. They share their adaptation, so each warms up briefly.
const chains = 2 * lanes

// longestStep is in radians of the rotation. Three such steps make a U-turn, and longer ones could resonate.
const longestStep = 1.2

// An ensemble is chains with one metric and one step size.
type ensemble struct {
	*Run
	chains     []*chain
	metric     *metric
	step       float64
	depths     int      // the most doublings of a trajectory
	acceptance float64  // what the step size aims at
	tunes      bool     // the target may change its coordinates
	work       float64  // multiply-adds so far
	umbrella   umbrella // tilts the density, if it is not empty
}

// A stretch is what chains have drawn, by chain and then by iteration.
type stretch struct {
	points, grads [chains][][]float64
	logP          [chains][]float64
	edges         [chains][]edge
	divergences   int
}

func (s *stretch) len() int { return len(s.points[0]) }

func (r *Run) newEnsemble(m *mode, acceptance float64) (*ensemble, error) {
	e := &ensemble{Run: r, metric: m.metric, step: longestStep / 2, acceptance: acceptance, tunes: len(r.modes) == 1}
	around, err := r.cloud(m.metric, 2*chains, 1, r.foot(m.logP))
	starts := append(around.points, m.centre)
	for i := range chains {
		e.chains = append(e.chains, newChain(starts[i%len(starts)], r.rng()))
	}
	return e, err
}

// advance adds n iterations to s. If adapt is set it tunes the step size, and keeps the gradients.
func (e *ensemble) advance(s *stretch, n int, adapt bool) error {
	var tuners [chains / lanes]stepTuner
	var leapfrogs, divergences [chains]int
	for i := range tuners {
		tuners[i] = stepTuner{logStep: math.Log(e.step), aim: e.acceptance, planned: n * lanes}
	}
	err := e.inLanes(chains, func(i int, score oracle) {
		c, tuner := e.chains[i], &tuners[i/lanes]
		score = e.umbrella.tilted(score)
		c.score, c.metric, c.logP = score, e.metric, score(c.grad, c.point)
		for _, point := range e.newPoints(n) {
			acceptance := c.transition(math.Exp(tuner.logStep), e.depths)
			copy(point, c.point)
			s.points[i], s.logP[i], leapfrogs[i] = append(s.points[i], point), append(s.logP[i], c.logP), leapfrogs[i]+c.leapfrogs
			if adapt {
				tuner.update(acceptance)
				s.grads[i] = append(s.grads[i], slices.Clone(c.grad))
			}
			if c.edge != nil {
				s.edges[i] = append(s.edges[i], *c.edge)
			}
			if c.diverged {
				divergences[i]++
			}
		}
	})
	const gradientCost = 3 // in densities
	for i := range chains {
		s.divergences += divergences[i]
		e.work += float64(leapfrogs[i]) * float64(gradientCost*e.Cost()+10*e.Dim()+500)
	}
	if adapt {
		e.step = math.Exp((tuners[0].mean + tuners[1].mean) / 2)
	}
	return err
}

// A stepTuner seeks a step size by Robbins and Monro's method, and averages the second half of its path.
type stepTuner struct {
	logStep, aim, mean float64
	updates, planned   int
}

func (t *stepTuner) update(acceptance float64) {
	const settling = 8 // updates
	t.updates++
	gain := 0.15 / (1 - t.aim) / math.Sqrt(1+float64(t.updates)/settling)
	t.logStep = min(t.logStep+max(gain*(acceptance-t.aim), -1), math.Log(longestStep))
	if late := t.updates - t.planned/2; late > 0 {
		t.mean += (t.logStep - t.mean) / float64(late)
	}
}

// warmUp adapts over windows of so many iterations, or until the metric stays
// as it was, and then settles the step size.
func (e *ensemble) warmUp(windows ...int) error {
	const first, last, unchanged = 10, 15, 0.2 // iterations; and the log of a change in scale
	e.depths = maxDepth
	if err := e.tune(new(stretch), first); err != nil {
		return err
	}
	for i, n := range windows {
		e.report("warming up", i, len(windows))
		if e.Dim() <= denseDim {
			n = max(n, 3*e.Dim()/chains)
		}
		var s stretch
		change := slices.Clone(e.metric.scale)
		err := e.tune(&s, n)
		if err == nil {
			err = e.learn(slices.Concat(s.points[:]...), slices.Concat(s.grads[:]...))
		}
		if err != nil {
			return err
		}
		vec.Div(change, change, e.metric.scale)
		if low, high := vec.MinMax(change); max(high, 1/low) < math.Exp(unchanged) {
			break
		}
	}
	return e.tune(new(stretch), last)
}

// tune advances the chains while it adapts the step size.
func (e *ensemble) tune(s *stretch, n int) error {
	const shortestStep = 1e-5 // far too short for any trajectory to cross the metric's scale
	if err := e.advance(s, n, true); err != nil || e.step > shortestStep {
		return err
	}
	return failed("the steps of Hamiltonian chains shrank to nothing")
}

// shorten limits trajectories to under half a turn. Where the target is all but
// Gaussian, whole ones end near the mirror image of their start, and so say little of deviations.
func (e *ensemble) shorten() {
	const shortest, longest = 2.0, 2.6 // radians
	e.depths = min(maxDepth, int(math.Ceil(math.Log2(shortest/e.step+1))))
	e.step = min(e.step, longest/(math.Exp2(float64(e.depths))-1))
}

// learn fits the target's coordinates and the metric to some draws.
func (e *ensemble) learn(points, grads [][]float64) error {
	const cutoff = 1.5 // an axis nearer than this to the diagonal metric is not worth its cost
	if e.tunes {
		current := make([][]float64, chains)
		for i, c := range e.chains {
			current[i] = c.point
		}
		if e.tunes = e.Tune(points, current); e.tunes {
			if _, err := e.score(grads, points); err != nil {
				return err
			}
			for i, g := range grads {
				if !special.Finite(vec.Sum(g)) {
					clear(grads[i])
				}
			}
		}
	}
	e.metric = fitFisher(points, grads, e.metric, cutoff)
	// The mean gradient shows how far off the mean of the points is, exactly so for a Gaussian.
	shift, _ := spread(grads, nil)
	e.metric.slope(shift, shift)
	e.metric.place(shift, shift)
	e.metric.centre = shift
	return nil
}
