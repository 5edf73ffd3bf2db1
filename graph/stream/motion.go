package stream

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/sde"
	"github.com/loupe/loupe/internal/sqrtinfo"
)

// A motion is a step as a Gaussian store uses it: linear, or linearised about a belief.
type motion struct {
	dt     float64 // for which it holds at any belief, or 0
	affine bool    // the Transition is set
	sde.Transition

	form    *belief.Form // nil until it is needed
	ownForm belief.Form
	rows    sqrtinfo.Rows
	hasRows bool
	dusty   bool                 // see dusted
	root    sqrtinfo.Conditional // of the noise
	hasRoot bool
}

// gaussianStep returns the step across dt, if the method can use it.
func (m *Model) gaussianStep(dt float64, method graph.Method) (factor.Factor, error) {
	f, err := m.stepOver(dt)
	_, linear := f.(factor.Linear)
	g, generative := f.(factor.Generative)
	switch {
	case err != nil || linear:
		return f, err
	case method == graph.Exact:
		return nil, fmt.Errorf("the step: %w: across a time of %v it is not linear-Gaussian", ErrUnsupported, dt)
	case !generative:
		return nil, fmt.Errorf("the step: %w: sigma points need it to be a function of the state and of normal noise", ErrUnsupported)
	case m.state.Dim+g.NoiseDim() > site.MaxTransitionDim:
		return nil, fmt.Errorf("the step: %w: sigma points take at most %d coordinates of state and noise", ErrTooLarge, site.MaxTransitionDim)
	}
	return f, nil
}

// setMotion sets s.motion to the step across dt from the belief p.
func (s *gaussianStore) setMotion(p []float64, dt float64) error {
	err := s.chooseMotion(dt)
	if err != nil || s.motion.dt == dt {
		return err
	}
	return s.linearise(p)
}

// chooseMotion sets s.motion to the step across dt if that is linear, and otherwise s.fit.curved.
func (s *gaussianStore) chooseMotion(dt float64) error {
	m := &s.motion
	if dt == m.dt {
		return nil
	}
	m.dt, m.affine, m.form, m.hasRows, m.hasRoot = 0, true, nil, false, false
	if process, ok := s.spec.Process.(interface{ Flow() *sde.Flow }); ok {
		process.Flow().Over(&m.Transition, dt)
		m.dt = dt
		return nil
	}
	if dt == s.fit.dt {
		return nil
	}
	f, err := s.gaussianStep(dt, s.method)
	if err != nil {
		return err
	}
	if f, ok := f.(factor.Linear); ok {
		m.dt = dt
		m.use(f.Form())
		return nil
	}
	s.fit.dt, s.fit.curved = dt, f.(factor.Generative)
	s.fit.additive = site.Additive(s.fit.curved, slices.Repeat([]bool{true}, s.n))
	return nil
}

// use makes f the motion's form.
func (m *motion) use(f *belief.Form) {
	m.form, m.affine = f, len(f.Tilt) == 0 && f.LogScale == 0 && m.SetForm(f.A, f.B, f.Cov)
}

// whitened returns the motion as a form, and as rows.
func (m *motion) whitened() (*belief.Form, *sqrtinfo.Rows, error) {
	if m.form == nil {
		f := &m.ownForm
		f.A, f.B, f.Cov = m.Form(f.A, f.B, f.Cov)
		m.form, f.Dim = f, 2*m.N
	}
	if !m.hasRows {
		if err := m.rows.Whiten(m.form.Dim, m.form.A, m.form.B, m.form.Cov); err != nil {
			return nil, nil, err
		}
		m.hasRows, m.dusty = true, hasDust(&m.rows)
	}
	return m.form, &m.rows, nil
}

// noiseRoot returns the transition's noise as a mix of independent sources. It overwrites g.
func (m *motion) noiseRoot(g *sqrtinfo.Gaussian) (*sqrtinfo.Conditional, error) {
	_, rows, err := m.whitened()
	if err != nil || m.hasRoot {
		return &m.root, err
	}
	g.Reset(m.N)
	for i, v := range rows.Var {
		g.AddRow(rows.A[i*rows.N:][:m.N], nil, 0, v)
	}
	if _, err = g.Eliminate(m.N); err == nil {
		g.Conditional(&m.root, m.N)
		m.hasRoot = true
	}
	return &m.root, err
}

// dust is how small a coefficient is, beside the others of its row, when it may be
// only the rounding error of zero, as cos(π/2) is.
const dust = 1e-13

// hasDust reports whether some constraint has such a coefficient on the earlier state.
func hasDust(rows *sqrtinfo.Rows) (found bool) {
	eachDust(rows, func([]float64, int) { found = true })
	return found
}

func eachDust(rows *sqrtinfo.Rows, visit func(a []float64, j int)) {
	for i, v := range rows.Var {
		if v > 0 {
			continue
		}
		a := rows.A[i*rows.N:][rows.N/2 : rows.N]
		largest := floats.Norm(a, math.Inf(1))
		for j, x := range a {
			if x != 0 && math.Abs(x) < dust*largest {
				visit(a, j)
			}
		}
	}
}

// dusted returns the motion's rows without their dust: solving a constraint for
// that coordinate would round away all that is known about it. But a tiny
// coefficient on a coordinate that the belief p shows to be huge is real, and stays.
func (s *gaussianStore) dusted(p []float64) *sqrtinfo.Rows {
	rows := &s.motion.rows
	clean := &sqrtinfo.Rows{N: rows.N, A: slices.Clone(rows.A), B: rows.B, Var: rows.Var}
	sizes := slices.Repeat([]float64{1}, s.n)
	if moments, err := s.marginal(nil, &state{x: p}); err == nil {
		for j := range sizes {
			sizes[j] = math.Abs(moments[j]) + math.Sqrt(moments[s.n+j*(s.n+1)])
		}
	}
	eachDust(clean, func(a []float64, j int) {
		var all float64
		for k, size := range sizes {
			all += math.Abs(a[k]) * size
		}
		if math.Abs(a[j])*sizes[j] <= 100*dust*all {
			a[j] = 0
		}
	})
	return clean
}
