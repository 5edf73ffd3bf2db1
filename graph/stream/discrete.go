package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/vec"
)

// A discreteStore holds the logarithms of the states' probabilities, so that a
// state that has become very unlikely can still come back.
type discreteStore struct {
	*Model
	indices [][]float64 // each state, as a block
	probe   probe
	a, b    []float64

	dt    float64
	table []float64 // the step across dt, with a row for each later state
}

func (m *Model) discrete() (kind, error) {
	const mostMoving = 1 << 13 // states, whose square is the size of a step
	k := m.state.States
	if !m.static() && k > mostMoving {
		return kind{}, fmt.Errorf("%w: a state that moves has at most %d values, not %d", ErrTooLarge, mostMoving, k)
	}
	indices := belief.NewBlock(1, k)
	for i := range k {
		indices[0][i] = float64(i)
	}
	shared := discreteStore{Model: m, indices: indices}
	if !m.static() {
		if err := shared.tabulate(1); err != nil {
			return kind{}, err
		}
	}
	return kind{method: graph.Exact, floats: k, newStore: func() store {
		d := shared
		d.a, d.b = make([]float64, k), make([]float64, k)
		return &d
	}}, nil
}

// tabulate sets d.table for dt.
func (d *discreteStore) tabulate(dt float64) error {
	if dt == d.dt {
		return nil
	}
	f, err := d.stepOver(dt)
	if err != nil {
		return err
	}
	k := d.state.States
	switch f := f.(type) {
	case factor.Tabular:
		d.table = f.Table()
	case factor.Density:
		table, later := make([]float64, k*k), make([]float64, k)
		for j := range k {
			vec.Fill(later, float64(j))
			f.LogDensity(table[j*k:][:k], [][]float64{later, d.indices[0]})
		}
		vec.Exp(table, table)
		if i := senseless(table); i >= 0 {
			return errNoSense("the step's probability", table[i], []float64{float64(i % k)})
		}
		d.table = table
	default:
		return fmt.Errorf("the step: %w: it has no table or density", ErrUnsupported)
	}
	d.dt = dt
	return nil
}

// senseless returns the index of the first NaN or +∞, or −1.
func senseless(x []float64) int {
	return slices.IndexFunc(x, func(v float64) bool { return !(v <= math.MaxFloat64) })
}

// normalise makes the exponentials of x sum to 1, and returns the log of their old sum.
func normalise(x []float64) (float64, error) {
	logZ := vec.LogSumExp(x)
	if math.IsInf(logZ, -1) {
		return 0, errImpossible
	}
	vec.Affine(x, 1, x, -logZ)
	return logZ, nil
}

func (d *discreteStore) begin(dst *state) (float64, error) {
	dst.x = make([]float64, d.state.States)
	belief.LogProbs(dst.x, d.spec.Prior, d.indices)
	return normalise(dst.x)
}

func (d *discreteStore) step(dst, src *state, dt float64, r *reading) (float64, error) {
	dst.x = append(dst.x[:0], src.x...)
	if dt == 0 && r == nil {
		return 0, nil
	}
	if dt > 0 {
		if err := d.tabulate(dt); err != nil {
			return 0, err
		}
		d.predict(dst.x, src.x)
	}
	if r != nil {
		r.sensor.density.LogDensity(d.a, d.probe.at(r, d.indices))
		for i, v := range d.a {
			switch {
			case math.IsInf(dst.x[i], -1):
			case v <= math.MaxFloat64:
				dst.x[i] += v
			default:
				return 0, errNoSense("its log-density", v, []float64{float64(i)})
			}
		}
	}
	return normalise(dst.x)
}

// predict sets dst[j] to log Σᵢ table[j][i]·exp(x[i]).
func (d *discreteStore) predict(dst, x []float64) {
	const underflow = -600 // below this, terms that exp lost could matter
	k := len(x)
	vec.Exp(d.a, x)
	for j := range dst {
		dst[j] = vec.Dot(d.table[j*k:][:k], d.a)
	}
	vec.Log(dst, dst)
	for j, v := range dst {
		if v < underflow {
			dst[j] = vec.LogSumExp(d.terms(j, x))
		}
	}
}

// terms returns log table[j][i] + x[i] for each i, in working memory.
func (d *discreteStore) terms(j int, x []float64) []float64 {
	vec.Log(d.b, d.table[j*len(x):][:len(x)])
	vec.Add(d.b, d.b, x)
	return d.b
}

func (*discreteStore) proper(*state) bool { return true }

func (d *discreteStore) marginal(dst []float64, s *state) ([]float64, error) {
	vec.Exp(d.a, s.x)
	return append(dst, d.a...), nil
}

// smooth goes back along the path by p(i) = Σⱼ p(j)·p(i | j, the readings so far).
func (d *discreteStore) smooth(path []entry) (belief.Belief, error) {
	later, earlier := make([]float64, d.state.States), make([]float64, d.state.States)
	vec.Exp(later, path[len(path)-1].x)
	for k := len(path) - 2; k >= 0; k-- {
		dt := path[k+1].time - path[k].time
		if dt == 0 {
			continue
		}
		if err := d.tabulate(dt); err != nil {
			return nil, err
		}
		clear(earlier)
		for j, p := range later {
			if p > 0 {
				terms := d.terms(j, path[k].x)
				sum, _ := vec.ExpShift(terms, terms, vec.Max(terms))
				vec.AddScaled(earlier, earlier, p/sum, terms)
			}
		}
		later, earlier = earlier, later
	}
	return belief.NewCategorical(later, d.spec.Prior.(*belief.Categorical).States())
}

func (*discreteStore) encode(w *codec.Writer, s *state) error {
	w.Floats(s.x)
	return nil
}

func (d *discreteStore) decode(r *codec.Reader, dst *state) {
	if dst.x = r.Floats(); len(dst.x) != d.state.States || !(math.Abs(vec.LogSumExp(dst.x)) < 1e-3) {
		r.Fail(errors.New("its probabilities are not the model's"))
	}
}
