package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/codec"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// A gaussianStore holds a belief as a packed triangle of package sqrtinfo, so a
// direction may be flat or exact, and no variance can become negative. The
// triangle is of the distance from a centre, which follows it in the state.
// Otherwise a steep slope on a coordinate far from zero would round the mean away.
type gaussianStore struct {
	*Model
	n     int
	own   []int32 // the columns 0 to n−1
	ports []int32 // a step's columns in the joint, where the earlier state comes first

	centre    []float64         // of g
	g, later  sqrtinfo.Gaussian // the belief, and the likelihood of later readings
	joint     sqrtinfo.Gaussian // of two states
	moments   sqrtinfo.Moments
	packed    []float64
	motion    motion
	predictor predictor
	fit       fitter
}

func (m *Model) gaussian(method graph.Method) (kind, error) {
	if _, ok := m.prior.(factor.Linear); !ok {
		return kind{}, fmt.Errorf("the prior: %w: it is not Gaussian, but messages.Project can make it so", ErrUnsupported)
	}
	n, sites := m.state.Dim, map[*sensor][]*site.Site{}
	for _, s := range m.sensors {
		var err error
		switch {
		case s.rows != nil:
		case method == graph.Exact:
			err = fmt.Errorf("%w: it is not linear-Gaussian", ErrUnsupported)
		default:
			sites[s], err = s.sitesOf(n)
		}
		if err != nil {
			return kind{}, fmt.Errorf("sensor %q: %w", s.name, err)
		}
	}
	if !m.static() {
		if _, err := m.gaussianStep(1, method); err != nil {
			return kind{}, err
		}
	}
	columns := make([]int32, 2*n)
	for i := range columns {
		columns[i] = int32((i + n) % (2 * n))
	}
	return kind{method: method, floats: sqrtinfo.PackedLen(n) + n, newStore: func() store {
		s := &gaussianStore{Model: m, n: n, own: columns[n:], ports: columns, centre: make([]float64, n), fit: fitter{sites: sites}}
		s.predictor.init(n)
		return s
	}}, nil
}

func (s *gaussianStore) begin(dst *state) (float64, error) {
	var rows sqrtinfo.Rows
	form := s.prior.(factor.Linear).Form()
	if err := rows.Whiten(s.n, form.A, form.B, form.Cov); err != nil {
		return 0, err
	}
	s.g.Reset(s.n)
	clear(s.centre)
	multiply(&s.g, form, &rows, nil)
	return s.finish(dst)
}

// multiply multiplies g by a form that has been whitened.
func multiply(g *sqrtinfo.Gaussian, form *belief.Form, rows *sqrtinfo.Rows, cols []int32) {
	g.AddRows(rows, cols)
	g.AddTilt(form.Tilt, cols)
	g.Scale.AddLog(form.LogScale)
}

// finish packs s.g into dst, and returns its scale.
func (s *gaussianStore) finish(dst *state) (float64, error) {
	if _, err := s.g.Eliminate(s.n); errors.Is(err, ErrContradiction) {
		return 0, errImpossible
	}
	if dst.x = append(s.g.AppendPacked(slices.Grow(dst.x[:0], s.size()), 0), s.centre...); !s.valid(dst.x) {
		return 0, errOverflow
	}
	return s.g.Scale.Log(), nil
}

// size returns the length of a packed belief and its centre.
func (s *gaussianStore) size() int { return sqrtinfo.PackedLen(s.n) + s.n }

// valid reports whether p is a packed belief and its centre.
func (s *gaussianStore) valid(p []float64) bool {
	return len(p) == s.size() && sqrtinfo.Finite(p[:2*s.n]) && sqrtinfo.Finite(p[3*s.n:]) &&
		!slices.ContainsFunc(p[2*s.n:3*s.n], func(v float64) bool { return !(v >= 0) })
}

func (s *gaussianStore) load(p []float64) {
	s.g.Reset(s.n)
	s.g.AddPacked(p, s.own)
	copy(s.centre, p[len(p)-s.n:])
}

// shift makes the packed function f(x) into f(x − sign·by), but for a constant factor.
func shift(f []float64, sign float64, by []float64) {
	r := f[3*len(by):]
	for i, distance := range by {
		for j, x := range by[i+1:] {
			distance -= r[j] * x
		}
		f[i], r = f[i]+sign*distance, r[len(by)-i-1:]
	}
}

// uncentred returns the belief p as a packed function of the state itself.
func (s *gaussianStore) uncentred(p []float64) []float64 {
	s.packed = append(s.packed[:0], p[:len(p)-s.n]...)
	shift(s.packed, 1, p[len(p)-s.n:])
	return s.packed
}

func (s *gaussianStore) step(dst, src *state, dt float64, r *reading) (float64, error) {
	err := s.move(src.x, dt)
	switch {
	case err != nil || r == nil:
	case r.sensor.rows != nil:
		s.read(&s.g, s.centre, r)
	default:
		err = s.match(r, nil)
	}
	if err != nil {
		return 0, err
	}
	logZ, err := s.finish(dst)
	if linearised := dt > 0 && s.motion.dt == 0; linearised && err == nil && r != nil && !s.spec.AcceptMisfit {
		err = s.auditStep(dst, src)
	}
	return logZ, err
}

// move sets s.g to the belief p, dt later.
func (s *gaussianStore) move(p []float64, dt float64) error {
	if dt == 0 {
		s.load(p)
		return nil
	}
	if err := s.setMotion(p, dt); err != nil {
		return err
	}
	if s.motion.affine && s.proper(&state{x: p}) {
		return s.predict(p)
	}
	// A flat direction that the step forgets does no harm to the later state.
	if err := s.join(s.uncentred(p), p, s.ports); err != nil && !errors.Is(err, ErrImproper) {
		return err
	}
	s.packed = s.joint.AppendPacked(s.packed[:0], s.n)
	s.g.Reset(s.n)
	s.g.AddPacked(s.packed, s.own)
	s.g.Scale = s.joint.Scale
	clear(s.centre)
	return nil
}

// predict is move for a proper belief and a step that is a conditional.
func (s *gaussianStore) predict(p []float64) error {
	t := &s.motion.Transition
	s.predictor.push(s.centre, p, t)
	if s.g.Reset(s.n); s.predictor.byCovariance(&s.g, t) {
		return nil
	}
	noise, err := s.motion.noiseRoot(&s.g)
	if err != nil {
		return fmt.Errorf("the step: %w", err)
	}
	if s.g.Reset(s.n); !s.predictor.byRoots(&s.g, p, t, noise) {
		return errOverflow
	}
	return nil
}

// join sets s.joint to the motion from the belief p, on the given columns, times
// a packed function of the state in the first columns. It eliminates that state.
func (s *gaussianStore) join(first, p []float64, columns []int32) error {
	form, rows, err := s.motion.whitened()
	if err != nil {
		return fmt.Errorf("the step: %w", err)
	}
	if s.motion.dusty {
		rows = s.dusted(p)
	}
	s.joint.Reset(2 * s.n)
	s.joint.AddPacked(first, s.own)
	multiply(&s.joint, form, rows, columns)
	_, err = s.joint.Eliminate(s.n)
	return err
}

// read multiplies g, a function of the distance from centre, by a linear sensor
// at its reading. A nil centre is zero.
func (s *gaussianStore) read(g *sqrtinfo.Gaussian, centre []float64, r *reading) {
	rows, at := r.sensor.rows, r.sensor.at
	less := func(b float64, a []float64, exact bool) float64 { // b less the terms of a that are known
		for j, v := range r.values {
			if j >= at {
				j += s.n
			}
			b = sqrtinfo.Difference(b, a[j]*v)
		}
		var central float64
		for j, x := range centre {
			central += a[at+j] * x
		}
		if exact { // rounding must not pass for a contradiction
			return dense.Sum(b, -central)
		}
		return b - central
	}
	for i, v := range rows.Var {
		a := rows.A[i*rows.N:][:rows.N]
		g.AddRow(a[at:][:s.n], nil, less(rows.B[i], a, v == 0), v)
	}
	form := r.sensor.form
	if g.Scale.AddLog(form.LogScale); len(form.Tilt) > 0 {
		g.AddTilt(form.Tilt[at:][:s.n], nil)
		g.Scale.AddLog(-less(0, form.Tilt, false))
	}
}

func (s *gaussianStore) proper(st *state) bool {
	return !slices.Contains(st.x[2*s.n:3*s.n], math.Inf(1))
}

func (s *gaussianStore) marginal(dst []float64, st *state) ([]float64, error) {
	s.load(st.x)
	return s.appendMoments(dst)
}

// appendMoments appends the mean and covariance of s.g.
func (s *gaussianStore) appendMoments(dst []float64) ([]float64, error) {
	all := slices.Grow(dst, s.n*(s.n+1))[:len(dst)+s.n*(s.n+1)]
	added := all[len(dst):]
	if _, err := s.moments.Of(added[:s.n], added[s.n:], &s.g); err != nil {
		return dst, errFlat
	}
	for i, x := range s.centre {
		added[i] += x
	}
	if !sqrtinfo.Finite(added) {
		return dst, errOverflow
	}
	return all, nil
}

func (*gaussianStore) encode(w *codec.Writer, s *state) error {
	w.Floats(s.x)
	return nil
}

func (s *gaussianStore) decode(r *codec.Reader, dst *state) {
	if dst.x = r.Floats(); !s.valid(dst.x) {
		r.Fail(errors.New("its belief is not a Gaussian of the model's size"))
	}
}
