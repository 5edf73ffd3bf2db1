package stream

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/internal/codec"
)

// A conjugateStore holds a static state as a Beta, Gamma, Dirichlet or
// Normal-Gamma belief, normalised as soon as it can be.
type conjugateStore struct{ *Model }

func (m *Model) conjugate() (kind, error) {
	if _, ok := m.spec.Prior.(belief.Conjugate); !ok || !m.static() {
		return kind{}, fmt.Errorf("%w: an exact stream has a Gaussian or categorical prior, or a conjugate one and a static state", ErrUnsupported)
	}
	c := conjugateStore{m}
	for _, s := range m.sensors {
		// Whether a factor is conjugate does not depend on its reading, and zero is
		// a valid one in every family.
		if c.times(m.spec.Prior, &reading{sensor: s, values: make([]float64, len(s.values))}) == nil {
			return kind{}, fmt.Errorf("sensor %q: %w: it is not conjugate to the prior", s.name, ErrUnsupported)
		}
	}
	return kind{method: graph.Exact, newStore: func() store { return c }, floats: m.state.Dim}, nil
}

// times returns b times the reading's likelihood, or nil if that has no closed form.
func (c conjugateStore) times(b belief.Belief, r *reading) belief.Belief {
	var message belief.Belief
	switch f, at := r.sensor.factor, r.sensor.at; f := f.(type) {
	case factor.Source:
		message = f.Belief()
	case factor.Conjugate:
		message = f.Slice(r.sensor.port, slices.Concat(r.values[:at], make([]float64, c.state.Dim), r.values[at:]))
	}
	if message, ok := message.(belief.Conjugate); ok {
		if product, err := message.Blend(1, b, 1); err == nil {
			return product
		}
	}
	return nil
}

func (c conjugateStore) begin(dst *state) (float64, error) { return c.settle(dst, c.spec.Prior) }

func (c conjugateStore) step(dst, src *state, _ float64, r *reading) (float64, error) {
	if r == nil {
		dst.conjugate = src.conjugate
		return 0, nil
	}
	product := c.times(src.conjugate, r)
	if product == nil {
		return 0, errImpossible
	}
	return c.settle(dst, product)
}

func (conjugateStore) settle(dst *state, b belief.Belief) (logZ float64, err error) {
	if dst.conjugate, logZ, err = belief.Normalise(b); errors.Is(err, ErrImproper) {
		dst.conjugate = b
		return 0, nil
	}
	return logZ, err
}

func (conjugateStore) proper(s *state) bool { return belief.Proper(s.conjugate) }

func (conjugateStore) marginal(dst []float64, s *state) ([]float64, error) {
	return appendMoments(dst, s.conjugate)
}

func (c conjugateStore) smooth(path []entry) (belief.Belief, error) {
	last := &path[len(path)-1].state
	if !c.proper(last) {
		return nil, errFlat
	}
	return last.conjugate, nil
}

func (conjugateStore) encode(w *codec.Writer, s *state) error {
	data, err := belief.Marshal(s.conjugate)
	w.Bytes(data)
	return err
}

func (c conjugateStore) decode(r *codec.Reader, dst *state) {
	b, err := belief.Unmarshal(r.Bytes())
	if err == nil && (reflect.TypeOf(b) != reflect.TypeOf(c.spec.Prior) || b.Dim() != c.state.Dim) {
		err = fmt.Errorf("the belief %v is not of the prior's family", b)
	}
	dst.conjugate = b
	r.Fail(err)
}
