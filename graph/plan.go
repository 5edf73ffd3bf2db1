package graph

import (
	"context"
	"encoding/binary"
	"reflect"
	"slices"
	"sync"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/graph/internal/energy"
	"github.com/loupe/loupe/graph/internal/problem"
)

const (
	defaultBudget = 4 << 30
	keptLayouts   = 8
)

// A Plan is a compiled graph. It is safe for concurrent use.
type Plan struct {
	graph    *Graph // only to recognise its variables
	flat     problem.Graph
	params   []*expr.Param
	users    map[*expr.Param][]int32 // the factors that depend on each parameter
	defaults request
	base     *layout

	derivatives energy.Derivatives

	mu     sync.RWMutex
	others map[string]*layout // by request.structure
}

// Compile checks the graph, chooses a method for each connected part, and does
// all the work that does not depend on the readings' values.
func (g *Graph) Compile(opts ...Option) (*Plan, error) {
	if g.err != nil {
		return nil, g.err
	}
	p := &Plan{graph: g, flat: g.flat}
	p.flat.Observed = slices.Clone(g.flat.Observed)
	p.flat.Labels = &labels{g.names, g.flat.States}
	p.indexParams()

	r := &p.defaults
	*r = request{plan: p, values: slices.Clone(g.values), observed: p.flat.Observed, ownValues: true, ownObserved: true}
	r.settings.Budget = defaultBudget
	if err := r.apply(opts); err != nil {
		return nil, err
	}
	r.ownValues, r.ownObserved, r.ownParams = false, false, false
	var err error
	if p.base, err = newLayout(r); err != nil {
		return nil, err
	}
	p.base.key = string(r.structure(nil))
	return p, nil
}

// Infer compiles the graph and runs it once.
func (g *Graph) Infer(ctx context.Context, opts ...Option) (*Result, error) {
	p, err := g.Compile(opts...)
	if err != nil {
		return nil, err
	}
	return p.Run(ctx)
}

func (p *Plan) indexParams() {
	for kind, f := range p.flat.Factors {
		f, ok := f.(factor.Parametric)
		if !ok {
			continue
		}
		for _, param := range f.Params() {
			if p.users == nil {
				p.users = map[*expr.Param][]int32{}
			}
			if p.users[param] == nil {
				p.params = append(p.params, param)
			}
			p.users[param] = append(p.users[param], int32(kind))
		}
	}
}

// Params returns the parameters of the graph's factors, in order of first use.
func (p *Plan) Params() []*expr.Param { return slices.Clone(p.params) }

// Explain says, a line a part, which method was chosen, why, and at what cost.
func (p *Plan) Explain() string { return p.base.explain() }

func (p *Plan) has(v Var) bool { return v.g == p.graph && int(v.id) < len(p.flat.States) }

// Run infers every unobserved variable. With [ErrNotConverged] it also returns
// the last state; with any other error the result is nil.
func (p *Plan) Run(ctx context.Context, opts ...Option) (*Result, error) {
	res := &Result{request: p.defaults}
	r := &res.request
	r.priors = slices.Clone(r.priors)
	err := r.apply(opts)
	if err == nil {
		res.layout, err = p.layoutFor(r)
	}
	if err == nil {
		err = res.solve(ctx)
	}
	if !res.complete {
		return nil, err
	}
	return res, err
}

func (r *request) apply(opts []Option) error {
	for _, opt := range opts {
		if opt != nil {
			opt(r)
		}
	}
	return r.err
}

// structure appends what decides the request's layout.
func (r *request) structure(key []byte) []byte {
	key = binary.AppendVarint(append(key, r.method...), -r.settings.Budget)
	if r.ownObserved {
		for v, observed := range r.observed {
			if observed != r.plan.flat.Observed[v] {
				key = binary.AppendUvarint(key, uint64(v)+1)
			}
		}
	}
	for _, swap := range r.priors {
		key = binary.AppendUvarint(append(key, 0), uint64(swap.v))
		key = append(key, reflect.TypeOf(swap.prior).String()...)
		key = append(key, reflect.TypeOf(swap.prior.(factor.Source).Belief()).String()...)
		if f, ok := swap.prior.(factor.Generative); ok {
			key = binary.AppendUvarint(key, uint64(f.NoiseDim()))
		}
	}
	return key
}

func (p *Plan) layoutFor(r *request) (*layout, error) {
	key := r.structure(make([]byte, 0, 128))
	if string(key) == p.base.key {
		return p.base, nil
	}
	p.mu.RLock()
	l := p.others[string(key)]
	p.mu.RUnlock()
	if l != nil {
		return l, nil
	}
	l, err := newLayout(r)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.others == nil || len(p.others) == keptLayouts {
		p.others = map[string]*layout{}
	}
	p.others[string(key)] = l
	return l, nil
}

// bind returns the run's inputs: the layout's factors with the request's
// parameters and priors.
func (l *layout) bind(r *request) (problem.Inputs, error) {
	in := problem.Inputs{Values: r.values, Factors: l.flat.Factors, Params: r.params, Settings: &r.settings}
	if len(r.params) == 0 && len(r.priors) == 0 {
		return in, nil
	}
	in.Factors = slices.Clone(in.Factors)
	for param := range r.params {
		in.Changed = append(in.Changed, r.plan.users[param]...)
	}
	slices.Sort(in.Changed)
	in.Changed = slices.Compact(in.Changed)
	for _, kind := range in.Changed {
		bound, err := in.Factors[kind].(factor.Parametric).Bind(r.params)
		if err == nil {
			err = factor.Check(bound)
		}
		if err != nil {
			return in, r.plan.flat.Blame(int32(slices.Index(r.plan.flat.Kind, kind)), err)
		}
		in.Factors[kind] = bound
	}
	for i, swap := range r.priors {
		kind := len(r.plan.flat.Factors) + i
		in.Factors[kind] = swap.prior
		in.Changed = append(in.Changed, int32(kind))
	}
	return in, nil
}
