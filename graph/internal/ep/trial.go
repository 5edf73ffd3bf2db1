package ep

import (
	"fmt"
	"math"

	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/vec"
)

const (
	// numCrews is how many sets of lanes draw side by side, whatever the number of cores.
	numCrews = 2
	// A crew has as many lanes as keep one matrix of points within laneRoom numbers.
	minLanes, maxLanes, laneRoom = 4, 64, 1 << 19

	// A test is first looked at after firstLook draws, and again whenever they have
	// doubled. It cannot be passed with fewer than minDraws.
	firstLook, minDraws = 256, 512
	// Close calls are decided from the usual number of draws on. That is drawBudget over
	// the number of watches and pieces, within these limits.
	drawBudget, fewestUsual, mostUsual = 1 << 25, 1 << 10, 1 << 15
	// overtime is the multiple of the usual draws at which a call that is still close is a failure.
	overtime = 4

	// q may put this share of its mass where one factor is zero, and this share where any
	// is. Draws leave that out, which moves a mean by up to 0.03 standard deviations.
	maxOutsideOne, maxOutsideAny = 0.01, 0.25
)

// A trial is one test of a fixed point against the joint density.
type trial struct {
	*run
	res        *residual
	watches    []watch
	lanes      int
	usualDraws int
	crews      [numCrews]crew
}

// A crew is a set of lanes with one stream of random numbers, and what they have found.
type crew struct {
	rng     *vec.Rand
	x, logs []float64 // a point in each lane, and the residual there
	blame   []int32

	gaps         []gap     // by watch
	fromQ, fromP []float64 // the residual at the draws that count

	drawn     int     // from q, since the trial began
	outside   []int32 // for each of those where p is zero, the node that says so
	undefined []int32 // likewise where it is not a number

	flight flightLog
}

func (r *run) newTrial(res *residual, q gaussian, leaves []leaf) *trial {
	t := &trial{run: r, res: res, lanes: maxLanes}
	for c, row := range res.rows {
		if row >= 0 && q.variances[c] > 0 {
			z := res.standardise([]int{c}, []float64{1}, math.Sqrt(q.variances[c]))
			t.watches = append(t.watches, watch{z, c, 1})
		}
	}
	for i := range leaves {
		_, correlation := leaves[i].leadSpread(q)
		t.watches = append(t.watches, watch{res.pieces[i].basis[0], leaves[i].coordinate, correlation})
	}
	for t.lanes > minLanes && t.lanes*res.root.Dim() > laneRoom {
		t.lanes /= 2
	}
	t.usualDraws = mostUsual
	for t.usualDraws > fewestUsual && t.usualDraws*(len(t.watches)+len(res.pieces)) > drawBudget {
		t.usualDraws /= 2
	}
	for i := range t.crews {
		t.crews[i] = crew{
			rng: vec.NewRand(r.in.Seed, uint64(i)), gaps: make([]gap, len(t.watches)),
			x: make([]float64, t.lanes*res.root.Dim()), logs: make([]float64, t.lanes), blame: make([]int32, t.lanes),
		}
	}
	return t
}

// hold tries importance weights, and then chains if those decide nothing.
func (t *trial) hold() (finding, error) {
	found, decided, err := t.weigh()
	if decided || err != nil {
		return found, err
	}
	return t.couple()
}

// startAfresh puts each lane at a draw from q.
func (t *trial) startAfresh() error {
	return t.repeat(1, func(w *worker, c *crew) { t.draw(w, c, c.x, c.logs) })
}

// reset forgets the draws so far.
func (t *trial) reset() {
	for i := range t.crews {
		c := &t.crews[i]
		clear(c.gaps)
		c.fromQ, c.fromP, c.flight = c.fromQ[:0], c.fromP[:0], flightLog{}
	}
}

// repeat has each crew call body until, among them, they have filled so many lanes.
func (t *trial) repeat(draws int, body func(w *worker, c *crew)) error {
	par.For(numCrews, func(worker, i int) {
		for done := 0; done < draws && t.ctx.Err() == nil; done += numCrews * t.lanes {
			body(t.workers[worker], &t.crews[i])
		}
	})
	return t.ctx.Err()
}

// report tells the caller how many draws there have been.
func (t *trial) report(draws int) {
	if t.in.Progress != nil {
		t.in.Progress("testing the approximation", draws, max(draws, t.usualDraws))
	}
}

// draw sets x to draws from q, and logs to the residual at them.
func (t *trial) draw(w *worker, c *crew, x, logs []float64) {
	c.rng.Normal(x)
	t.res.root.Mul(x, t.scratch(w), t.lanes)
	t.res.logs(w, logs, c.blame, x)
	c.drawn += t.lanes
	for lane, log := range logs {
		switch {
		case math.IsNaN(log):
			c.undefined = append(c.undefined, c.blame[lane])
		case math.IsInf(log, -1):
			c.outside = append(c.outside, c.blame[lane])
		}
	}
}

func (t *trial) scratch(w *worker) []float64 {
	if n := t.res.root.ScratchLen(t.lanes); len(w.sweep) < n {
		w.sweep = dense.Zeros(w.sweep, n)
	}
	return w.sweep
}

// gather returns the crews' lists of one kind, end to end.
func (t *trial) gather(list func(c *crew) []float64) (all []float64) {
	for i := range t.crews {
		all = append(all, list(&t.crews[i])...)
	}
	return all
}

func (t *trial) fromQ() []float64 { return t.gather(func(c *crew) []float64 { return c.fromQ }) }
func (t *trial) fromP() []float64 { return t.gather(func(c *crew) []float64 { return c.fromP }) }

// checkSupport returns an error if q's draws fall where the joint density is not a
// number, or too often where it is zero.
func (t *trial) checkSupport() error {
	var drawn, outside float64
	counts, worst := map[int32]float64{}, int32(-1)
	for i := range t.crews {
		c := &t.crews[i]
		if len(c.undefined) > 0 {
			return t.doubtAt(c.undefined[0], "it is not a number where the approximation has mass: look for a scale that can be negative")
		}
		drawn, outside = drawn+float64(c.drawn), outside+float64(len(c.outside))
		for _, node := range c.outside {
			counts[node]++
			if counts[node] > counts[worst] {
				worst = node
			}
		}
	}
	// A count of n has a standard error of √n.
	exceeds := func(count, share float64) bool { return count-2*math.Sqrt(count) > share*drawn }
	if exceeds(counts[worst], maxOutsideOne) || exceeds(outside, maxOutsideAny) {
		return t.doubtAt(worst, fmt.Sprintf("it or another factor is zero on %.0f%% of the approximation", 100*outside/drawn))
	}
	return nil
}

// judge looks at every watch. Its arguments are those of gap.errors.
func (t *trial) judge(weight, tau float64) verdict {
	v := verdict{watches: len(t.watches)}
	for i, w := range t.watches {
		var total gap
		for k := range t.crews {
			total.merge(&t.crews[k].gaps[i])
		}
		off, se := total.errors(weight, tau)
		for stat := range numStats {
			share := w.correlation
			if stat != statMean {
				share *= w.correlation
			}
			v.consider(discrepancy{aspect{w.coordinate, stat}, share * off[stat], share * se[stat], t.res.rows[w.coordinate] < 0})
		}
	}
	return v
}

func (t *trial) reject(d discrepancy) error {
	return t.doubtOn(t.variableOf(d.coordinate), "against the joint density, "+d.String())
}
