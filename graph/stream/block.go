package stream

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

const (
	// A stream keeps histories of up to usualBlock coordinates and longestHistory
	// legs. One step of a wide state, or a look back, may take up to widestBlock.
	usualBlock, widestBlock = 20, 64
	longestHistory          = 256
	// trustedStretch is how many deviations out a mixture fitted to particles still has their shape.
	trustedStretch = 2.5
)

// A block is a history as something to sample: the anchor's state and the noise of
// every step since, given all the readings. Drawing them together lets a reading
// move the states before it (block sampling: Doucet, Briers and Sénécal, 2006).
type block struct {
	*Model
	anchor *anchor
	chart  *site.Chart // of the anchor; nil for a prior that is not Gaussian
	legs   []*leg
	steps  []factor.Generative // by leg; nil where dt is 0
	first  int                 // the anchor's coordinates
	dim    int
	worth  float64 // of the anchor's particles, in independent draws
}

func errNoBlock(reason string) error {
	return fmt.Errorf("%w: the belief cannot be drawn afresh: %s", ErrUnsupported, reason)
}

func (m *Model) newBlock(h *history) (*block, error) {
	b := &block{Model: m, anchor: h.anchor, legs: h.legs(), steps: make([]factor.Generative, h.count)}
	for k, l := range b.legs {
		if l.dt == 0 {
			continue
		}
		step, err := stepAs[factor.Generative](m, l.dt, "it is not a function of the state and of normal noise")
		if err != nil {
			return nil, err
		}
		b.steps[k], b.dim = step, b.dim+step.NoiseDim()
	}
	if b.dim+m.state.Dim > widestBlock {
		return nil, errNoBlock(fmt.Sprintf("that would take over %d coordinates", widestBlock))
	}
	err := b.chartAnchor()
	b.dim += b.first
	return b, err
}

func (b *block) chartAnchor() error {
	n, parts := b.state.Dim, b.anchor.mixture
	_, gaussian := b.prior.(factor.Linear)
	_, hasDensity := b.prior.(factor.Density)
	switch {
	case b.state.States > 0 || b.state.Integer:
		return errNoBlock("its state is not continuous")
	case b.anchor.x != nil:
		w := make([]float64, len(b.anchor.logW))
		smc.Normalise(w, b.anchor.logW)
		x := slices.Collect(slices.Chunk(b.anchor.x, len(w)))
		if slices.ContainsFunc(x, onLattice) {
			return errNoBlock("its state is not continuous")
		}
		b.worth = 1 / vec.Dot(w, w) / 2 // particles have relatives
		parts = site.FitMixture(x, w, b.worth)
	case parts != nil:
	case gaussian:
		moments, err := appendMoments(nil, b.spec.Prior)
		if err != nil {
			return err
		}
		parts = site.Mixture{{Mean: moments[:n], Cov: moments[n:]}}
	case hasDensity:
		b.first = n
		return nil
	default:
		return errNoBlock("its prior has no density")
	}
	b.chart = site.NewChart(parts)
	b.first = b.chart.Dim()
	return nil
}

// onLattice reports whether x holds whole numbers that are not all one.
func onLattice(x []float64) bool {
	low, high := vec.MinMax(x)
	return low < high && !slices.ContainsFunc(x, func(v float64) bool { return v != math.Floor(v) })
}

// A walker evaluates a block for one goroutine. It is an smc.Model.
type walker struct {
	*block
	probe
	terms  smc.Terms
	states [2]smc.Scratch
	term   smc.Scratch
}

func (w *walker) Draw(u [][]float64, rng *vec.Rand) error {
	if w.chart != nil {
		w.chart.Draw(u[:w.first], rng)
	} else {
		w.prior.(factor.Conditional).Draw(u[:w.first], nil, rng)
	}
	for _, row := range u[w.first:] {
		rng.Normal(row)
	}
	return nil
}

func (w *walker) Score(logQ, logL []float64, u [][]float64) error {
	term := w.term.Block(1, len(logQ))[0]
	if w.chart != nil {
		w.chart.LogDensity(term, u[:w.first])
	} else {
		w.prior.(factor.Density).LogDensity(term, u[:w.first])
	}
	w.add(logQ, term)
	for _, z := range u[w.first:] {
		vec.Mul(term, z, z)
		vec.Affine(term, -0.5, term, -special.LogSqrt2Pi)
		vec.Add(logQ, logQ, term)
	}
	last := w.walk(u, func(legs int, x [][]float64) {
		if legs > 0 && w.legs[legs-1].sensor != nil {
			r := &w.legs[legs-1].reading
			r.sensor.density.LogDensity(term, w.at(r, x))
			w.add(logL, term)
		}
	})
	for _, row := range last {
		vec.Affine(term, 0, row, 0) // NaN where the state is not finite
		w.add(logL, term)
	}
	return nil
}

// add adds term to sum, taking NaN for −∞. A mixture reaches everywhere, so it is
// sure to try states that the model rules out.
func (w *walker) add(sum, term []float64) {
	if !sqrtinfo.Finite(term) {
		for i, v := range term {
			if !special.Finite(v) {
				term[i] = math.Inf(-1)
			}
		}
	}
	w.terms.Add(sum, term, 0)
}

// walk calls visit with the states of the points u after each number of legs, and
// returns the last. They are valid until the next call.
func (w *walker) walk(u [][]float64, visit func(legs int, x [][]float64)) [][]float64 {
	n, count := w.state.Dim, len(u[0])
	x, noise, spare := u[:w.first], u[w.first:], 1
	if w.chart != nil {
		x = w.states[0].Block(n, count)
		w.chart.Place(x, u[:w.first])
	}
	visit(0, x)
	for k, step := range w.steps {
		if step != nil {
			next := w.states[spare].Block(n, count)
			step.Push(next, x, noise[:step.NoiseDim()])
			x, noise, spare = next, noise[step.NoiseDim():], 1-spare
		}
		visit(k+1, x)
	}
	return x
}

// A redraw is a weighted sample of one state of a block.
type redraw struct {
	x            [][]float64
	w            []float64 // sums to 1
	worth        float64   // in independent draws
	logZ, logZSE float64
	// inherited is the error that each coordinate has from the anchor, as a share of its variance.
	inherited []float64
	// stretch is how far the readings moved the anchor's state, in its own deviations.
	// strain is the largest share of inherited that is owed to that.
	stretch, strain float64
}

// sample tempers the block, and returns its state after so many legs.
func (b *block) sample(legs, particles int, seed uint64) (*redraw, error) {
	target := smc.Target{
		Dim:      max(b.dim, 1),
		Fitted:   slices.ContainsFunc(b.sensors, func(s *sensor) bool { return s.fitted }),
		NewModel: func() smc.Model { return &walker{block: b} },
	}
	result, err := smc.Run(context.Background(), target, smc.Options{Particles: particles, Seed: seed})
	if err != nil {
		return nil, err
	}
	d := b.redraw(legs, result.U, result.LogW)
	d.logZSE = result.LogZSE
	if !result.Independent {
		d.worth /= 4 // they were multiplied from a quarter as many
	}
	return d, nil
}

// reweigh returns the last state of a block with no steps, by importance sampling
// from a mixture.
func (b *block) reweigh(proposal site.Mixture, particles int, seed uint64) (d *redraw, unweighted site.Component) {
	chart := b.chart.With(proposal)
	u, logs := belief.NewBlock(max(b.dim, 1), particles), belief.NewBlock(3, particles)
	logW, logL, logProposal := logs[0], logs[1], logs[2]
	chart.Draw(u[:b.dim], vec.NewRand(seed, 0))
	chart.LogDensity(logProposal, u[:b.dim])
	_ = (&walker{block: b}).Score(logW, logL, u) // a walker has no errors
	vec.Add(logW, logW, logL)
	vec.Sub(logW, logW, logProposal)
	d = b.redraw(len(b.legs), u, logW)
	d.logZSE = math.Sqrt(max(0, vec.Dot(d.w, d.w)-1/float64(particles)))
	return d, site.Moments(d.x, slices.Repeat([]float64{1}, particles))
}

func (b *block) redraw(legs int, u [][]float64, logW []float64) *redraw {
	n := b.state.Dim
	both := belief.NewBlock(2*n, len(logW)) // the anchor's state, and the one asked for
	(&walker{block: b}).walk(u, func(k int, x [][]float64) {
		for d, row := range x {
			if k == 0 {
				copy(both[d], row)
			}
			if k == legs {
				copy(both[n+d], row)
			}
		}
	})
	d := &redraw{x: both[n:], w: make([]float64, len(logW)), inherited: make([]float64, n)}
	d.logZ = smc.Normalise(d.w, logW)
	d.worth = 1 / vec.Dot(d.w, d.w)
	if b.chart != nil {
		for _, row := range u[:b.first] {
			d.stretch = math.Hypot(d.stretch, vec.Dot(row, d.w))
		}
	}
	// A Gaussian fitted to m draws misplaces a point δ deviations out by a variance
	// of (1 + 2δ²)/m, and by more past the last of them. The later state has that
	// error as far as the two are correlated.
	fitting, cov := 0.0, site.Moments(both, d.w).Cov
	if b.anchor.x != nil {
		guess := max(0, d.stretch-trustedStretch) / 5
		fitting = (1+2*d.stretch*d.stretch)/b.worth + guess*guess
	}
	for from := range n {
		carried := 0.0
		if b.anchor.inherited != nil {
			carried = b.anchor.inherited[from]
		}
		for to := range n {
			variances := cov[from*(2*n+1)] * cov[(n+to)*(2*n+1)]
			if c := cov[from*2*n+n+to]; variances > 0 {
				d.inherited[to] = max(d.inherited[to], c*c/variances*(carried+fitting))
				d.strain = max(d.strain, c*c/variances*fitting)
			}
		}
	}
	return d
}

// sampleHistory draws the state in which a history ends, given also the readings
// of the path, if any, that goes on from there.
func (m *Model) sampleHistory(past *history, path []entry, particles int, seed uint64) (*redraw, error) {
	b, err := m.newBlock(past.along(path))
	if err != nil {
		return nil, err
	}
	return b.sample(past.count, particles, seed)
}

// errors returns the whole Monte Carlo error of each coordinate, as a share of its variance.
func (d *redraw) errors() []float64 {
	shares := make([]float64, len(d.inherited))
	vec.Affine(shares, 1, d.inherited, 1/d.worth)
	return shares
}

func (d *redraw) belief() (belief.Belief, error) {
	logW := make([]float64, len(d.w))
	vec.Log(logW, d.w)
	return newSample(d.x, logW, d.errors())
}
