package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
)

// A layout is a plan for one structure: one set of observed variables, of
// priors' families and of methods.
type layout struct {
	key  string
	flat problem.Graph
	*problem.Partition
	parts     []plannedPart // in the order of Partition.Parts
	constants *problem.Constants
	relative  bool
}

func newLayout(r *request) (*layout, error) {
	l := &layout{flat: r.plan.flat}
	l.flat.Observed = r.observed
	if err := l.swapPriors(r.priors); err != nil {
		return nil, err
	}
	var err error
	if l.Partition, err = problem.Split(&l.flat, r.method.splitting()); err != nil {
		return nil, err
	}
	settings := r.settings
	settings.Readings = r.values
	if l.parts, err = chooseAll(l.Parts, &settings, r.method); err != nil {
		return nil, err
	}
	l.constants = problem.NewConstants(&l.flat, l.Constant)
	l.relative = l.hasArbitraryScale()
	return l, nil
}

// swapPriors gives each new prior a factor of its own, after the graph's.
func (l *layout) swapPriors(swaps []priorSwap) error {
	if len(swaps) == 0 {
		return nil
	}
	g := &l.flat
	priorsOf := map[int32][]int{}
	for _, swap := range swaps {
		priorsOf[swap.v] = nil
	}
	for n, kind := range g.Kind {
		scope := g.Scope(int32(n))
		if nodes, ok := priorsOf[scope[0]]; ok && len(scope) == 1 {
			switch g.Factors[kind].(type) {
			case factor.Source, factor.Conditional:
				priorsOf[scope[0]] = append(nodes, n)
			}
		}
	}
	g.Kind, g.Factors = slices.Clone(g.Kind), slices.Clip(g.Factors)
	for _, swap := range swaps {
		nodes := priorsOf[swap.v]
		if len(nodes) != 1 {
			return fmt.Errorf("variable %q: it has %d prior factors, and Prior replaces exactly one", g.VarName(swap.v), len(nodes))
		}
		g.Kind[nodes[0]] = int32(len(g.Factors))
		g.Factors = append(g.Factors, swap.prior)
	}
	return nil
}

// hasArbitraryScale reports whether the evidence has an arbitrary constant in
// it: from a likelihood known only up to one, or from a real variable that has
// no distribution, and so is integrated under a flat prior.
func (l *layout) hasArbitraryScale() bool {
	g := &l.flat
	conditional, paired := make([]bool, len(g.Factors)), make([]bool, len(g.Factors))
	for kind, f := range g.Factors {
		_, conditional[kind] = f.(factor.Conditional)
		paired[kind] = factor.DataPort(f) >= 0
	}
	distributions := make([]uint8, g.NumVars())
	twice := false
	for n, kind := range g.Kind {
		scope := g.Scope(int32(n))
		if paired[kind] && g.Observed[scope[factor.DataPort(g.Factors[kind])]] {
			return true
		}
		if v := scope[0]; conditional[kind] && !g.Observed[v] {
			twice = twice || distributions[v] > 0
			distributions[v] = min(distributions[v]+1, 2)
		}
	}
	// Under x ~ p and x = y, it is y that takes its distribution from x.
	for n := 0; twice && n < g.NumNodes(); n++ {
		if scope := g.Scope(int32(n)); conditional[g.Kind[n]] && distributions[scope[0]] == 2 {
			for _, v := range scope[1:] {
				distributions[v] = max(distributions[v], 1)
			}
		}
	}
	for v, count := range distributions {
		if count == 0 && g.States[v] == 0 && l.Owner[v] >= 0 {
			return true
		}
	}
	return false
}

func (l *layout) explain() string {
	const shown = 20
	var b strings.Builder
	for i, p := range l.parts[:min(len(l.parts), shown)] {
		vars := l.Parts[i].Vars
		fmt.Fprintf(&b, "%s: %d variables from %q: %s: %s\n", p.method(), len(vars), l.flat.VarName(vars[0]), p.candidates[0].why, p.Explain())
	}
	if len(l.parts) > shown {
		fmt.Fprintf(&b, "and %d more parts\n", len(l.parts)-shown)
	}
	if n := len(l.Predicted); n > 0 {
		fmt.Fprintf(&b, "%s: %d variables that no reading depends on: drawn forward from the rest\n", Particles, n)
	}
	return b.String()
}
