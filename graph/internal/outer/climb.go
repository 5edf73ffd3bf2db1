package outer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/optimize"

	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A peak is where a search stands.
type peak struct {
	point []float64
	logP  float64
}

// climb moves each peak uphill by L-BFGS, in the coordinates that m whitens,
// until it gains less than tolerance a step. A loose tolerance has fewer steps too.
func (r *Run) climb(peaks []*peak, m *metric, tolerance float64) error {
	return r.inLanes(len(peaks), func(i int, score oracle) { peaks[i].climb(score, m, tolerance) })
}

func (p *peak) climb(score oracle, m *metric, tolerance float64) {
	const patience = 3
	evaluations := 400
	if tolerance >= roughTolerance {
		evaluations = 50
	}
	dim := len(p.point)
	m, x := m.at(slices.Clone(p.point)), make([]float64, dim)
	at := &optimize.Location{X: make([]float64, dim), Gradient: make([]float64, dim)}
	evaluate := func() {
		m.place(x, at.X)
		logP := score(at.Gradient, x)
		if !special.Finite(logP) {
			at.F = math.Inf(1)
			return
		}
		if at.F = -logP; logP > p.logP {
			p.logP = logP
			copy(p.point, x)
		}
		m.slope(at.Gradient, at.Gradient)
		vec.Affine(at.Gradient, -1, at.Gradient, 0)
	}
	evaluate()
	if math.IsInf(at.F, 1) || vec.Dot(at.Gradient, at.Gradient) < tolerance*1e-3 {
		return
	}
	search := optimize.LinesearchMethod{NextDirectioner: &optimize.LBFGS{Store: 10}, Linesearcher: &optimize.Bisection{}}
	op, err := search.Init(at)
	for n, slow, before := 0, 0, at.F; err == nil && n < evaluations && slow < patience; op, err = search.Iterate(at) {
		if op != optimize.MajorIteration {
			evaluate()
			n++
			continue
		}
		if slow++; before-at.F >= tolerance {
			slow = 0
		}
		if before = at.F; vec.Dot(at.Gradient, at.Gradient) < tolerance*1e-6 {
			return
		}
	}
}

// A cloud is points around a peak, and the gradients there.
type cloud struct {
	points, grads [][]float64
	steep         bool // it had to be drawn closer, since the density fell too far
}

// cloud returns points around m's centre, at radius times its deviations, and the
// gradients there. It keeps those where the density is above floor, and draws closer until most are.
func (r *Run) cloud(m *metric, n int, radius, floor float64) (c cloud, err error) {
	const tries, shrink = 16, 0.1
	for try := 0; try < tries && 2*len(c.points) < n; try, radius = try+1, radius*shrink {
		all, allGrads, rng := r.newPoints(n), r.newPoints(n), r.rng()
		for i, x := range all {
			if i%2 == 0 {
				rng.Normal(x)
				vec.Affine(x, radius, x, 0)
				m.place(x, x)
			} else { // its mirror image
				vec.Sub(x, m.centre, all[i-1])
				vec.Add(x, x, m.centre)
			}
		}
		logP, err := r.score(allGrads, all)
		if err != nil {
			return c, err
		}
		c.points, c.grads = nil, nil
		low := 0
		for i, x := range all {
			if logP[i] > floor && special.Finite(logP[i]+vec.Sum(allGrads[i])) {
				c.points, c.grads = append(c.points, x), append(c.grads, allGrads[i])
			} else if special.Finite(logP[i]) {
				low++
			}
		}
		c.steep = c.steep || 2*low > n
	}
	return c, nil
}

// foot returns a log-density so far below a peak's that points there do not belong to it.
func (r *Run) foot(logP float64) float64 { return logP - 10 - 2*float64(r.Dim()) }

// cloudSize returns enough points to fit a metric to.
func (r *Run) cloudSize() int {
	if r.Dim() > denseDim {
		return 48
	}
	return 4*r.Dim() + 4
}

// curvature returns the Gaussian that fits the density within radius deviations
// of a peak, found by iterating from a guess. It does not fit if the density
// falls to the peak's foot within those deviations.
func (r *Run) curvature(p *peak, guess *metric, radius float64) (m *metric, fits bool, err error) {
	const rounds, settled, mostGrowth = 6, 0.1, 1e3
	point := slices.Clone(p.point)
	m = guess.at(point)
	for range rounds {
		c, err := r.cloud(m, r.cloudSize(), radius, r.foot(p.logP))
		if err != nil || len(c.points) < 2 {
			return m, false, err
		}
		next, change := fitFisher(c.points, c.grads, m, 1).at(point), 0.0
		for d, scale := range next.scale {
			next.scale[d] = min(scale, mostGrowth*m.scale[d])
			change += math.Abs(math.Log(next.scale[d]/m.scale[d])) / float64(len(point))
		}
		m, fits = next, !c.steep
		if fits && change < settled {
			break
		}
	}
	return m, fits, nil
}
