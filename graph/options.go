package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/graph/schedule"
)

// An Option changes one run. Given to [Graph.Compile], it is the default for
// every run of the plan.
//
// An exact part reuses its plan for new readings, parameters and priors of the
// same family. A sampled part reuses it for new parameters.
// An option that changes the structure, such as which variables are observed or
// the method, plans again; the last few such plans are kept.
type Option func(*request)

// A request is everything that one run is asked to do. Options copy a slice or
// map before they first change it, since the plan's defaults share it.
type request struct {
	plan     *Plan
	settings problem.Settings
	method   Method
	values   []float64
	observed []bool
	params   expr.Values
	priors   []priorSwap // by ascending variable
	err      error

	ownValues, ownObserved, ownParams bool
}

type priorSwap struct {
	v     int32
	prior factor.Factor
}

func (r *request) fail(err error) { r.err = cmp.Or(r.err, err) }

// check fails the request with the message unless ok.
func (r *request) check(ok bool, message string) {
	if !ok {
		r.fail(fmt.Errorf("option: %s", message))
	}
}

func (r *request) has(v Var) bool {
	if !r.plan.has(v) {
		r.fail(v.foreign())
		return false
	}
	return true
}

func (r *request) setObserved(v int32, observed bool) {
	if r.observed[v] == observed {
		return
	}
	if !r.ownObserved {
		r.observed, r.ownObserved = slices.Clone(r.observed), true
	}
	r.observed[v] = observed
}

func (r *request) observe(vars []Var, values []float64) {
	if !r.ownValues {
		r.values, r.ownValues = slices.Clone(r.values), true
	}
	plan, rest := r.plan, values
	for i, v := range vars {
		if !plan.has(v) {
			r.fail(v.foreign())
			return
		}
		slot, reading := r.values[plan.flat.Offset[v.id]:plan.flat.Offset[v.id+1]], rest
		if i < len(vars)-1 && len(slot) < len(rest) {
			reading = rest[:len(slot)]
		}
		if states := plan.flat.States[v.id]; !isReading(reading, len(slot), states) {
			r.fail(v.badReading(reading, len(slot), states))
			return
		}
		for d := range slot { // mostly too short to be worth a call to copy
			slot[d] = reading[d]
		}
		if rest = rest[len(slot):]; !r.observed[v.id] {
			r.setObserved(v.id, true)
		}
	}
	r.check(len(rest) == 0, "there are readings, but no variables for them")
}

// Observe gives v a reading, in place of any that it has.
func Observe(v Var, value ...float64) Option {
	return func(r *request) { r.observe([]Var{v}, value) }
}

// ObserveAll gives each of vars a reading. The readings lie end to end in values.
func ObserveAll(vars []Var, values []float64) Option {
	return func(r *request) { r.observe(vars, values) }
}

// Missing takes away the readings of vars, so that they are predicted.
func Missing(vars ...Var) Option {
	return func(r *request) {
		for _, v := range vars {
			if r.has(v) {
				r.setObserved(v.id, false)
			}
		}
	}
}

// Prior replaces the prior factor of v, which must have exactly one.
func Prior(v Var, b belief.Belief) Option {
	return func(r *request) {
		if !r.has(v) {
			return
		}
		prior := factor.Prior(b)
		err := factor.Check(prior)
		if flat := &r.plan.flat; err == nil {
			if p := prior.Ports()[0]; p.Dim != flat.Dim(v.id) || p.States != int(flat.States[v.id]) {
				err = fmt.Errorf("it is %s, but the variable is %s", shape(p.Dim, p.States), shape(v.Dim(), v.NumStates()))
			} else {
				err = v.checkStateNames(prior)
			}
		}
		if err != nil {
			r.fail(fmt.Errorf("variable %q: its new prior: %w", v.Name(), err))
			return
		}
		i, found := slices.BinarySearchFunc(r.priors, v.id, func(s priorSwap, v int32) int { return cmp.Compare(s.v, v) })
		if !found {
			r.priors = slices.Insert(r.priors, i, priorSwap{v: v.id})
		}
		r.priors[i].prior = prior
	}
}

// Set gives a parameter a value.
func Set(p *expr.Param, value float64) Option {
	return func(r *request) {
		if err := p.Err(); err != nil {
			r.fail(err)
			return
		}
		if _, ok := r.plan.users[p]; !ok {
			r.fail(fmt.Errorf("parameter %q: no factor of the graph uses it", p.Name()))
		}
		r.fail(p.Check(value))
		if !r.ownParams {
			own := make(expr.Values, len(r.plan.params))
			maps.Copy(own, r.params)
			r.params, r.ownParams = own, true
		}
		r.params[p] = value
	}
}

// Using asks for one method on every part of the graph.
func Using(m Method) Option {
	return func(r *request) {
		r.check(slices.Contains(methods, m), "the methods are exact, particles, hmc, laplace, ep and loopy")
		r.method, r.settings.Asked = m, m != Auto
	}
}

// Seed fixes the randomness. The default is 0. One seed gives the same bits at
// any GOMAXPROCS on one machine.
func Seed(seed uint64) Option { return func(r *request) { r.settings.Seed = seed } }

// MaxParticles is the most that [NumParticles] accepts.
const MaxParticles = 100_000_000

// NumParticles sets the number of particles.
func NumParticles(n int) Option {
	return func(r *request) {
		r.check(n >= 2, "there must be at least 2 particles")
		if n > MaxParticles {
			r.fail(fmt.Errorf("%w: %d particles: the limit is %d", ErrTooLarge, n, MaxParticles))
		}
		r.settings.Particles = n
	}
}

// Precision samples until the Monte Carlo error of every mean is under so many
// posterior deviations. The default is 0.03. Halving it takes four times the draws.
func Precision(deviations float64) Option {
	return func(r *request) {
		r.check(deviations >= 1e-4 && deviations <= 1, "the precision must be between 0.0001 and 1")
		r.settings.Precision = deviations
	}
}

// Budget sets the memory that an exact method may use. The default is 4 GiB.
func Budget(bytes int64) Option {
	return func(r *request) {
		r.check(bytes > 0, "the memory budget must be positive")
		r.settings.Budget = bytes
	}
}

// MAP also finds the most probable joint assignment, for [Result.Mode].
func MAP() Option { return func(r *request) { r.settings.MAP = true } }

// EvidenceOnly skips the work that the evidence does not need. The result has no beliefs.
func EvidenceOnly() Option { return func(r *request) { r.settings.EvidenceOnly = true } }

// Tolerance stops an iterative method once it estimates the remaining error to
// be smaller: in standard deviations, or in probability for discrete variables.
func Tolerance(tol float64) Option {
	return func(r *request) {
		r.check(tol > 0, "the tolerance must be positive")
		r.settings.Tolerance = tol
	}
}

// MaxIterations bounds the sweeps of an iterative method.
func MaxIterations(n int) Option {
	return func(r *request) {
		r.check(n > 0, "the number of iterations must be positive")
		r.settings.MaxIterations = n
	}
}

// Damping keeps a share of each old message in an iterative method.
func Damping(share float64) Option {
	return func(r *request) {
		r.check(share >= 0 && share < 1, "damping must be at least 0 and below 1")
		r.settings.Damping = share
	}
}

// Schedule sets the order of messages in loopy propagation.
func Schedule(s schedule.Loopy) Option { return func(r *request) { r.settings.Schedule = s } }

// AcceptMisfit lets expectation propagation answer, with a warning, although a
// Gaussian fits some site badly.
func AcceptMisfit() Option { return func(r *request) { r.settings.AcceptMisfit = true } }

// Watch calls see with each message of loopy propagation: from the factor at
// that position in [Graph.Factors], to a variable. The message holds
// probabilities, or precision-times-mean and then precision, and is reused.
func Watch(see func(iteration, from int, to Var, message []float64)) Option {
	return func(r *request) {
		r.check(see != nil, "Watch needs a function")
		g := r.plan.graph
		r.settings.Watch = func(iteration int, n, v int32, message []float64) { see(iteration, int(n), Var{g, v}, message) }
	}
}

// Progress calls report now and then during a long run.
func Progress(report func(stage string, done, total int)) Option {
	return func(r *request) { r.settings.Progress = report }
}
