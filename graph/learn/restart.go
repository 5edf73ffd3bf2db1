package learn

import (
	"math"
	"slices"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/vec"
)

const (
	minStarts, maxStarts = 18, 60
	// sameHeight is the difference in log evidence within which two searches have found the same maximum.
	sameHeight = 0.01
)

// hasLabels reports whether some hidden variable is discrete. Its states can then
// share out the readings in many ways, each a local maximum.
func hasLabels(d graph.Diagnostics) bool {
	return slices.ContainsFunc(d.Parts, func(p graph.PartDiagnostics) bool { return p.First.NumStates() > 0 })
}

// restart searches from scattered starts, and returns the best confirmed maximum.
// Among equal ones it keeps the earliest, so the labels follow the caller's start.
func (o *objective) restart(first summit, d graph.Diagnostics) summit {
	best, rng := first, vec.NewRand(0, 0)
	starts := o.scatter(best, d)
	heights, unconfirmed := []float64{first.height}, math.Inf(1)
	if first.err != nil {
		unconfirmed = first.height
	}
	for !enoughStarts(o.starts, len(heights)) && o.ctx.Err() == nil {
		o.starts++
		p := o.at(starts.draw(o.starts, rng))
		if !p.valid() {
			continue
		}
		p = o.descend(p, starts.shape(), sameHeight/100)
		if p.height < best.height-sameHeight || best.err != nil && p.height > unconfirmed+sameHeight {
			s := o.climb(p)
			p = s.point
			if s.err == nil {
				best, starts = s, o.scatter(s, d)
			} else {
				unconfirmed = min(unconfirmed, s.height)
			}
		}
		if !slices.ContainsFunc(heights, func(h float64) bool { return math.Abs(h-p.height) < sameHeight }) {
			heights = append(heights, p.height)
		}
	}
	if best.err == nil && unconfirmed < best.height-sameHeight {
		best.warnings = append(best.warnings, "this maximum is a local one: from another start the evidence rose higher and reached none, "+
			"as when a variance shrinks onto one reading")
	}
	return best
}

// enoughStarts is Boender and Rinnooy Kan's stopping rule, within limits: after n starts
// have found w maxima, the expected number of them, w·(n − 1)/(n − w − 2), rounds to w.
func enoughStarts(n, w int) bool {
	return n >= maxStarts || n >= minStarts && 2*w*(n-1) < (2*w+1)*(n-w-2)
}
