package stream

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A variant is the state of a stream whose fitted sensors are each replaced by one
// of their variants.
type variant struct {
	state
	logZ float64 // its log evidence, less the stream's own
}

// A variantStore carries the error of fitted sensors. Beside the stream itself it
// runs one for each variant of the fits. The belief is the even mixture of theirs,
// and the spread of their evidence is part of its error.
type variantStore struct {
	store
	models []*Model
	stores []store
}

// withVariants returns k as it is, unless some sensor has variants.
func (m *Model) withVariants(k kind) (kind, error) {
	variants, count := make([][]factor.Density, len(m.sensors)), 0
	for i, s := range m.sensors {
		if fitted, ok := s.factor.(factor.Estimated); ok {
			variants[i] = fitted.Variants()
			count = max(count, len(variants[i]))
		}
	}
	if count == 0 {
		return k, nil
	}
	models := make([]*Model, count)
	for v := range models {
		model := &Model{spec: m.spec, prior: m.prior, state: m.state, sensors: slices.Clone(m.sensors)}
		for i, list := range variants {
			if len(list) > 0 {
				varied := *m.sensors[i]
				varied.factor, varied.density = list[v%len(list)], list[v%len(list)]
				model.sensors[i] = &varied
			}
		}
		var err error
		model.kind, err = model.choose()
		if err != nil {
			return kind{}, fmt.Errorf("a variant of its fits: %w", err)
		}
		models[v] = model
	}
	all := k
	all.floats *= 1 + count
	all.newStore = func() store {
		s := &variantStore{store: k.newStore(), models: models}
		for _, model := range models {
			s.stores = append(s.stores, model.newStore())
		}
		return s
	}
	return all, nil
}

// translate returns r as variant v reads it.
func (s *variantStore) translate(v int, r reading) reading {
	if r.sensor != nil {
		r.sensor = s.models[v].sensors[r.sensor.index]
	}
	return r
}

func (s *variantStore) begin(dst *state) (float64, error) {
	dst.variants = make([]variant, len(s.stores))
	for v, store := range s.stores {
		_, err := store.begin(&dst.variants[v].state)
		if err != nil {
			return 0, err
		}
	}
	return s.store.begin(dst)
}

func (s *variantStore) step(dst, src *state, dt float64, r *reading) (float64, error) {
	logZ, err := s.store.step(dst, src, dt, r)
	if err != nil {
		return 0, err
	}
	if dst.variants == nil {
		dst.variants = make([]variant, len(s.stores))
	}
	for v, store := range s.stores {
		var own *reading
		if r != nil {
			own = new(s.translate(v, *r))
		}
		gain, err := store.step(&dst.variants[v].state, &src.variants[v].state, dt, own)
		if err != nil {
			return 0, fmt.Errorf("under a variant of the fit: %w", err)
		}
		dst.variants[v].logZ = src.variants[v].logZ + gain - logZ
	}
	return logZ, nil
}

func (s *variantStore) marginal(dst []float64, st *state) ([]float64, error) {
	b, err := s.smooth([]entry{{state: *st}})
	if err != nil {
		return dst, err
	}
	return appendSummary(dst, b, s.models[0].state.States)
}

func (s *variantStore) smooth(path []entry) (belief.Belief, error) {
	beliefs, own := make([]belief.Belief, len(s.stores)), make([]entry, len(path))
	for v, store := range s.stores {
		for k, e := range path {
			own[k] = entry{reading: s.translate(v, e.reading), state: e.variants[v].state}
		}
		var err error
		beliefs[v], err = store.smooth(own)
		if err != nil {
			return nil, err
		}
	}
	return pool(beliefs)
}

// maxDisagreement is the spread of the variants' means, in their own standard
// deviations, past which a belief says more of the fit than of the readings.
const maxDisagreement = 2

// pool returns the even mixture of some beliefs.
func pool(beliefs []belief.Belief) (belief.Belief, error) {
	share := 1 / float64(len(beliefs))
	if first, ok := beliefs[0].(*belief.Categorical); ok {
		probs := make([]float64, first.Len())
		for _, b := range beliefs {
			vec.AddScaled(probs, probs, share, b.(*belief.Categorical).Probs())
		}
		return belief.NewCategorical(probs, first.States())
	}
	n := beliefs[0].Dim()
	parts, within, gaussian := make(site.Mixture, len(beliefs)), make([]float64, n*n), true
	for v, b := range beliefs {
		moments, err := appendMoments(nil, b)
		if err != nil {
			return nil, err
		}
		parts[v] = site.Component{LogW: math.Log(share), Mean: moments[:n], Cov: moments[n:]}
		vec.AddScaled(within, within, share, moments[n:])
		_, drawn := b.(*belief.Sample)
		gaussian = gaussian && !drawn
	}
	whole := parts.Merged()
	for i := 0; i < n*n; i += n + 1 {
		if whole.Cov[i]-within[i] > maxDisagreement*maxDisagreement*within[i] {
			return nil, fmt.Errorf("%w: the error of a sensor's fit, over all its readings, swamps the belief: more simulations are needed", ErrDegenerate)
		}
	}
	if gaussian {
		return belief.GaussianFromMoments(whole.Mean, whole.Cov), nil
	}
	x, shares := make([][]float64, n), make([]float64, n)
	var logW []float64
	for v, b := range beliefs {
		var own [][]float64
		var weights []float64
		if sample, ok := b.(*belief.Sample); ok {
			own, weights = sample.Points(), sample.LogWeights()
			for d, se := range sample.MeanSE() {
				if se > 0 {
					shares[d] += share * se * se / whole.Cov[d*(n+1)] // the variants share their random numbers
				}
			}
		} else {
			own, weights = site.Mixture{{Mean: parts[v].Mean, Cov: parts[v].Cov}}.Points()
		}
		for d, column := range own {
			x[d] = append(x[d], column...)
		}
		logW = append(logW, weights...)
	}
	return newSample(x, logW, shares)
}

// evidenceError returns the standard error of the log evidence at st.
func (st *state) evidenceError() (se float64) {
	switch {
	case st.cloud != nil:
		_, se = st.cloud.filter.LogZ()
	case st.sum != nil:
		se = math.Sqrt(st.sum.logZVariance)
	}
	if len(st.variants) < 2 {
		return se
	}
	logZs := make([]float64, len(st.variants))
	for v := range logZs {
		logZs[v] = st.variants[v].logZ
	}
	return math.Hypot(se, stat.StdDev(logZs, nil))
}

func (s *variantStore) encode(w *codec.Writer, st *state) error {
	err := s.store.encode(w, st)
	w.Int(len(s.stores))
	for v := 0; v < len(s.stores) && err == nil; v++ {
		w.Float(st.variants[v].logZ)
		err = s.stores[v].encode(w, &st.variants[v].state)
	}
	return err
}

func (s *variantStore) decode(r *codec.Reader, dst *state) {
	s.store.decode(r, dst)
	variants := make([]variant, len(s.stores))
	if r.Version > 1 && r.Int() != len(variants) {
		r.Fail(fmt.Errorf("%w: its fits had other variants", ErrOtherModel))
	}
	for v := range variants {
		if r.Version == 1 { // it has no variants, so they all set out from its belief
			variants[v].state = dst.detached()
			continue
		}
		variants[v].logZ = r.Float()
		if !special.Finite(variants[v].logZ) {
			r.Fail(errHistory)
		}
		s.stores[v].decode(r, &variants[v].state)
	}
	dst.variants = variants
}
