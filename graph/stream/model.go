package stream

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph"
)

// A Spec describes a hidden state, how it moves, and how it is read.
type Spec struct {
	// Prior is the belief about the state when a stream starts.
	Prior belief.Belief

	// Step moves the state through one unit of time, so times are whole numbers.
	// Its ports are the later state and then the earlier one.
	Step factor.Factor
	// Process takes the place of Step when times are irregular: see
	// [factor.LinearSDE] and [factor.Timed]. With neither, the state is static.
	Process factor.Process

	// Sensors are the kinds of reading, by name. A sensor has the reading on port
	// 0 and the state on port 1. Any further ports are known inputs, such as an
	// exposure. A factor with only one port, or whose data port is 1 (a paired
	// ratio), has the state on port 0.
	Sensors map[string]factor.Factor

	// Lag is how far the window reaches back from the newest reading, in units of
	// time. Inside it readings may be late, and beliefs are smoothed. Zero gives
	// a plain filter.
	Lag float64

	// Method is graph.Exact, graph.Particles, or graph.EP to keep one Gaussian,
	// which is approximate. The default is exact where that is possible; then
	// particles for a moving state of up to four dimensions; then as many Gaussians
	// as the true density needs.
	Method graph.Method
	// AcceptMisfit lets a stream go on with Gaussians that do not fit the true
	// belief. Otherwise a reading that leaves them so is [ErrDegenerate].
	AcceptMisfit bool
	// Particles is their number, or 0 for 4096.
	Particles int
	// Seed fixes the randomness of particles and of other draws.
	Seed uint64
}

// A Model is a compiled [Spec]. It is safe for concurrent use, and its streams
// share its precomputation and working memory.
type Model struct {
	spec    Spec
	prior   factor.Factor
	state   factor.Port
	sensors []*sensor // by name

	kind
	workers     sync.Pool
	fingerprint func() []mark
}

// A kind is a representation of beliefs, fitted to one model.
type kind struct {
	method   graph.Method
	newStore func() store
	floats   int  // in one state, which is also about the work of one step
	mixes    bool // a belief may be several Gaussians
}

// Compile checks a spec, chooses its method, and does the work that depends on
// no reading.
func Compile(spec Spec) (*Model, error) {
	m := &Model{spec: spec, prior: factor.Prior(spec.Prior)}
	if err := m.check(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Sensors)) {
		s, err := newSensor(name, spec.Sensors[name], m.state)
		if err != nil {
			return nil, fmt.Errorf("sensor %q: %w", name, err)
		}
		s.index = len(m.sensors)
		m.sensors = append(m.sensors, s)
	}
	m.spec.Sensors = nil
	chosen, err := m.choose()
	if err != nil {
		return nil, err
	}
	m.kind, err = m.withVariants(chosen)
	if err != nil {
		return nil, err
	}
	m.workers.New = func() any { return &worker{Model: m, store: m.newStore()} }
	m.fingerprint = sync.OnceValue(m.marks)
	return m, nil
}

// Method returns the method that [Compile] chose. For a Gaussian sum it is graph.EP.
func (m *Model) Method() graph.Method { return m.method }

func (m *Model) check() error {
	if err := factor.Check(m.prior); err != nil {
		return fmt.Errorf("the prior: %w", err)
	}
	m.state = m.prior.Ports()[0]
	switch spec := &m.spec; {
	case !(spec.Lag >= 0):
		return fmt.Errorf("the lag is %v: want a length of time, or 0", spec.Lag)
	case len(spec.Sensors) == 0:
		return errors.New("the model has no sensor")
	case spec.Step != nil && spec.Process != nil:
		return errors.New("the model has both a Step and a Process: give one")
	case spec.Particles != 0 && spec.Particles < fewestParticles:
		return fmt.Errorf("%d particles are too few: want at least %d", spec.Particles, fewestParticles)
	case m.static():
		return nil
	}
	_, err := m.stepOver(1)
	return err
}

func (m *Model) static() bool { return m.spec.Step == nil && m.spec.Process == nil }

// stepOver returns the factor that moves the state through dt.
func (m *Model) stepOver(dt float64) (factor.Factor, error) {
	f := m.spec.Step
	if f == nil {
		f = m.spec.Process.Over(dt)
	}
	if err := factor.Check(f); err != nil {
		return nil, fmt.Errorf("the step: %w", err)
	}
	if ports := f.Ports(); len(ports) != 2 || !fits(ports[0], m.state) || !fits(ports[1], m.state) {
		return nil, fmt.Errorf("the step: it needs two ports, the later state and the earlier, each %s like the prior", describe(m.state))
	}
	return f, nil
}

// stepAs is stepOver for a store that needs the step to be an F.
func stepAs[F factor.Factor](m *Model, dt float64, lack string) (step F, err error) {
	f, err := m.stepOver(dt)
	step, ok := f.(F)
	if err == nil && !ok {
		err = fmt.Errorf("the step: %w: %s", ErrUnsupported, lack)
	}
	return step, err
}

func fits(p, q factor.Port) bool { return p.Dim == q.Dim && p.States == q.States }

func describe(p factor.Port) string {
	if p.States > 0 {
		return fmt.Sprintf("discrete with %d states", p.States)
	}
	return fmt.Sprintf("real of dimension %d", p.Dim)
}

// choose returns the first kind that fits the model and the method asked for.
func (m *Model) choose() (kind, error) {
	const particleDims = 4 // beyond this, particles drawn from the step rarely find the readings
	switch m.spec.Method {
	case graph.Exact:
		return m.exact()
	case graph.Particles:
		return m.particles()
	case graph.EP:
		return m.gaussian(graph.EP)
	case graph.Auto:
	default:
		return kind{}, fmt.Errorf("%w: a stream's method is exact, particles or ep, not %q", ErrUnsupported, m.spec.Method)
	}
	if k, err := m.exact(); !errors.Is(err, ErrUnsupported) || m.state.States > 0 {
		return k, err
	}
	particles, noParticles := m.particles()
	gaussian, noGaussian := m.mixture()
	switch {
	case noParticles == nil && (noGaussian != nil || !m.static() && m.state.Dim <= particleDims):
		return particles, nil
	case noGaussian == nil:
		return gaussian, nil
	}
	return kind{}, fmt.Errorf("neither particles nor a Gaussian will do: %w; %w", noParticles, noGaussian)
}

func (m *Model) exact() (kind, error) {
	switch m.prior.(type) {
	case factor.Tabular:
		return m.discrete()
	case factor.Linear:
		return m.gaussian(graph.Exact)
	}
	return m.conjugate()
}

// sensor returns the sensor of that name. A lone sensor need not be named.
func (m *Model) sensor(name string) (*sensor, error) {
	i, ok := slices.BinarySearchFunc(m.sensors, name, func(s *sensor, name string) int { return cmp.Compare(s.name, name) })
	if ok || name == "" && len(m.sensors) == 1 {
		return m.sensors[i], nil
	}
	var names []string
	for _, s := range m.sensors {
		names = append(names, s.name)
	}
	return nil, fmt.Errorf("there is no sensor %q, only %q", name, names)
}
