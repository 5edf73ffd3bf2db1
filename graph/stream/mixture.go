package stream

import (
	"errors"
	"fmt"
	"slices"

	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

const (
	mostParts = 32
	// tolerableMisfit is the share of a belief that may come from updates that failed their tests.
	tolerableMisfit = 0.01
	// mostSkewness moves the 5% points of a prediction by a sixth of a deviation.
	mostSkewness = 0.6
	// Shares of a predicted variance that are owed to a step's curvature: one that is
	// too small to give that skewness, and one that is too large in itself.
	slightCurvature, mostCurvature = 0.02, 0.3
)

// A sum is what a state of a mixtureStore holds beside x, which is the packed
// Gaussian with the belief's moments. It is immutable.
type sum struct {
	parts site.Mixture // nil if x is the whole belief
	past  *history     // kept while the state is static or the belief unsettled; else nil

	drawn  bool // the parts were fitted to draws
	curved bool // the step that led here could not be linearised
	// An unsettled belief took many parts, as a ring does, so the next reading is
	// absorbed by way of past. For a rough one even those were too few.
	unsettled, rough bool

	inherited    []float64 // see anchor
	logZVariance float64
	updates      uint64 // so far: it seeds the draws
}

// A mixtureStore is a Gaussian-sum filter. Each part goes through the arithmetic of
// a gaussianStore, and each update is tested against the reading's true density.
// Where one fails, the belief is drawn from its history and a new mixture fitted.
type mixtureStore struct {
	*gaussianStore
	rows       sqrtinfo.Rows
	from, onto state // one part, packed, before and after a step
	// leaders holds the log-weight of the heaviest product so far after each site of
	// the reading, and heaviest that of the heaviest family.
	leaders  []float64
	heaviest float64
}

func (m *Model) mixture() (kind, error) {
	single, err := m.gaussian(graph.EP)
	if err != nil {
		return kind{}, err
	}
	n := m.state.Dim
	return kind{
		method: graph.EP, mixes: true, floats: single.floats + mostParts*n*(n+1),
		newStore: func() store { return &mixtureStore{gaussianStore: single.newStore().(*gaussianStore)} },
	}, nil
}

func (s *mixtureStore) begin(dst *state) (float64, error) {
	dst.sum = new(sum)
	return s.gaussianStore.begin(dst)
}

func (s *mixtureStore) step(dst, src *state, dt float64, r *reading) (float64, error) {
	if dt == 0 && r == nil {
		dst.x, dst.sum = append(dst.x[:0], src.x...), src.sum
		return 0, nil
	}
	next, err := s.remember(src.sum, dt, r)
	if err != nil {
		return 0, err
	}
	linearStep, err := s.linearOver(dt)
	if err != nil {
		return 0, err
	}
	dst.sum = next
	var logZ float64
	switch {
	case next.parts == nil && linearStep && (r == nil || r.sensor.rows != nil):
		logZ, err = s.gaussianStore.step(dst, src, dt, r)
	case next.unsettled && r != nil:
		next.curved = !linearStep
		logZ, err = s.draw(next, next.past)
		if errors.Is(err, ErrDegenerate) && (!src.sum.rough || s.spec.AcceptMisfit) {
			next.past, next.unsettled = nil, false
			logZ, err = s.update(next, src, dt, r, linearStep)
		}
		if err == nil {
			err = s.keep(dst, r)
		}
	default:
		logZ, err = s.update(next, src, dt, r, linearStep)
		if err == nil {
			err = s.keep(dst, r)
		}
	}
	if err == nil && next.past != nil {
		next.past.logZ += logZ
	}
	return logZ, err
}

// remember returns a copy of from, with the leg added to its history if that has room.
func (s *mixtureStore) remember(from *sum, dt float64, r *reading) (*sum, error) {
	next := *from
	next.drawn, next.curved = false, false
	next.updates++
	if from.past == nil {
		return &next, nil
	}
	next.past = from.past.then(dt, r)
	full := next.past.count > longestHistory || next.past.steps > max(2, usualBlock/s.n-1)
	noiseless := r != nil && r.sensor.rows != nil && slices.Contains(r.sensor.rows.Var, 0)
	if !full && !noiseless {
		return &next, nil
	}
	if from.rough && r != nil && !s.spec.AcceptMisfit {
		return nil, fmt.Errorf("%w: the belief has long been too thin and curved for a mixture: add a sensor that confines it, or use particles", ErrDegenerate)
	}
	next.past, next.unsettled, next.rough = nil, false, false
	return &next, nil
}

// linearOver reports whether the step across dt is linear-Gaussian.
func (s *mixtureStore) linearOver(dt float64) (bool, error) {
	if dt == 0 {
		return true, nil
	}
	err := s.chooseMotion(dt)
	return s.motion.dt == dt, err
}

// update sets next.parts to the belief src after the leg, and returns the gain in evidence.
func (s *mixtureStore) update(next *sum, src *state, dt float64, r *reading, linearStep bool) (float64, error) {
	families, err := s.updateParts(src, dt, r)
	if err != nil {
		return 0, err
	}
	misread, curved := families.doubts()
	if misread <= tolerableMisfit && curved > tolerableMisfit {
		next.curved = true
		families, err = s.redrawCurved(next, families, dt, r)
		if err != nil {
			return 0, err
		}
	}
	past := next.past
	if past == nil && (s.static() || misread > tolerableMisfit) {
		past = families.history(next.inherited, dt, r, linearStep)
	}
	if misread > tolerableMisfit {
		next.curved = !linearStep
		logZ, err := s.draw(next, past)
		if err == nil || !s.spec.AcceptMisfit {
			return logZ, err
		}
	}
	logZ, err := s.gather(next, families)
	if err != nil || !s.static() {
		return logZ, err
	}
	next.past = past
	if dueForTest(past.count) {
		return s.test(next, logZ)
	}
	return logZ, nil
}

// keep makes dst.sum.parts the belief of dst.
func (s *mixtureStore) keep(dst *state, r *reading) error {
	next := dst.sum
	if r != nil && r.sensor.fitted {
		err := r.covers(next.parts.Points())
		if err != nil {
			return err
		}
	}
	whole := next.parts.Merged()
	if len(next.parts) == 1 {
		next.parts = nil
	}
	return s.pack(dst, whole)
}

// partsOf returns the belief of st as a mixture.
func (s *mixtureStore) partsOf(st *state) (site.Mixture, error) {
	if st.sum.parts != nil {
		return st.sum.parts, nil
	}
	c, err := s.unpack(st, 0)
	if err != nil {
		return nil, err
	}
	return site.Mixture{c}, nil
}

func (s *mixtureStore) unpack(st *state, logW float64) (site.Component, error) {
	s.load(st.x)
	mean, cov, err := s.momentsOf()
	return site.Component{LogW: logW, Mean: slices.Clone(mean), Cov: slices.Clone(cov)}, err
}

func (s *mixtureStore) pack(dst *state, c site.Component) error {
	err := s.rows.Whiten(s.n, dense.Identity(s.n), make([]float64, s.n), c.Cov)
	if err != nil {
		return fmt.Errorf("%w: rounding has spoilt the belief's covariance: use a narrower prior", ErrDegenerate)
	}
	s.g.Reset(s.n)
	s.g.AddRows(&s.rows, nil)
	copy(s.centre, c.Mean)
	_, err = s.finish(dst)
	return err
}

func (s *mixtureStore) encode(w *codec.Writer, st *state) error {
	m := st.sum
	w.Floats(st.x)
	encodeMixture(w, m.parts)
	m.past.encode(w)
	w.Bool(m.unsettled)
	w.Bool(m.rough)
	w.Floats(m.inherited)
	w.Float(m.logZVariance)
	w.Uint64(m.updates)
	return nil
}

func (s *mixtureStore) decode(r *codec.Reader, dst *state) {
	s.gaussianStore.decode(r, dst)
	m := new(sum)
	dst.sum = m
	if r.Version == 1 {
		return
	}
	m.parts, m.past = s.decodeMixture(r), s.decodeHistory(r)
	m.unsettled, m.rough = r.Bool(), r.Bool()
	m.inherited, m.logZVariance, m.updates = s.decodeInherited(r), r.Float(), r.Uint64()
	if m.unsettled && m.past == nil || m.past != nil && m.past.anchor.mixture == nil || !(m.logZVariance >= 0) {
		r.Fail(errHistory)
	}
}
