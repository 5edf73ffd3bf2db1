package particle

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/vec"
)

const maxSummedStates = 32

// A local is a discrete variable from which nothing random is drawn, such as the
// label of a point in a mixture, with all that depends on it. The locals of a form
// share no node, so they are independent given the other variables, and each is summed out.
type local struct {
	variable  int32
	followers []int32 // the variables that are functions of it, in order
	weighers  []int32
}

// locals returns the local of each variable that has one, those with the fewest weighers first.
func (f *form) locals() (locals []local) {
	uses, rank := make([][]int32, len(f.vars)), make([]int, len(f.vars))
	for i := range f.nodes {
		for _, v := range f.nodes[i].ports {
			if v >= 0 && f.vars[v].owner != int32(i) {
				uses[v] = append(uses[v], int32(i))
			}
		}
	}
	for at, v := range f.order {
		rank[v] = at
	}
	for _, v := range f.order {
		if !f.summable(v) {
			continue
		}
		if l, ok := f.localOf(v, uses); ok {
			slices.SortFunc(l.followers, func(a, b int32) int { return cmp.Compare(rank[a], rank[b]) })
			locals = append(locals, l)
		}
	}
	slices.SortStableFunc(locals, func(a, b local) int { return cmp.Compare(len(a.weighers), len(b.weighers)) })
	return locals
}

// localOf follows v through the nodes that use each variable.
func (f *form) localOf(v int32, uses [][]int32) (l local, ok bool) {
	l.variable = v
	seen := map[int32]bool{}
	for queue := slices.Clone(uses[v]); len(queue) > 0; queue = queue[1:] {
		i := queue[0]
		switch nd := &f.nodes[i]; {
		case seen[i]:
		case !nd.owns:
			l.weighers = append(l.weighers, i)
		case nd.generative == nil || nd.generative.NoiseDim() > 0:
			return l, false
		default:
			l.followers, queue = append(l.followers, nd.ports[0]), append(queue, uses[nd.ports[0]]...)
		}
		seen[i] = true
	}
	return l, true
}

// adopt adds to the form each candidate that shares nothing with those before it.
func (f *form) adopt(candidates []local) {
	vars, nodes := make([]bool, len(f.vars)), make([]bool, len(f.nodes))
	for _, l := range candidates {
		if anyOf(vars, l.followers) || anyOf(nodes, l.weighers) {
			continue
		}
		f.inner = append(f.inner, l)
		vars[l.variable] = true
		for _, v := range l.followers {
			vars[v] = true
		}
		for _, i := range l.weighers {
			nodes[i] = true
		}
	}
	f.outerVars = slices.DeleteFunc(slices.Clone(f.order), func(v int32) bool { return vars[v] })
	f.outerWeighers = slices.DeleteFunc(slices.Clone(f.weighers), func(i int32) bool { return nodes[i] })
}

func anyOf(set []bool, members []int32) bool {
	return slices.ContainsFunc(members, func(i int32) bool { return set[i] })
}

// summable reports whether v is a discrete variable whose few states can be tried in turn.
func (f *form) summable(v int32) bool {
	if states := f.vars[v].states; states == 0 || states > maxSummedStates || f.places[v].way != byValue {
		return false
	}
	_, index := f.nodes[f.vars[v].owner].Factor.(*atoms)
	return !index
}

// follow computes l's followers from its value, and adds its weighers to sum.
func (m *model) follow(sum []float64, l *local) {
	for _, v := range l.followers {
		m.generate(v, nil, len(sum))
	}
	for _, i := range l.weighers {
		m.weigh(sum, i, none)
	}
}

// sum adds to logL the log of the sum of l's nodes over its states. If rng is not
// nil, it leaves l at a draw of its posterior.
func (m *model) sum(logQ, logL []float64, l *local, rng *vec.Rand) error {
	v, value := &m.vars[l.variable], m.form.of(m.x, l.variable)[0]
	rows := m.fit.Block(int(v.states)+2, len(logL))
	top, total, shares := rows[0], rows[1], rows[2:]
	vec.Fill(top, -math.MaxFloat64)
	for state, share := range shares {
		vec.Fill(value, float64(state))
		clear(share)
		m.weigh(share, v.owner, none)
		m.follow(share, l)
		if err := m.close(logQ, logL, share); err != nil {
			return err
		}
		for i, s := range share {
			top[i] = max(top[i], s)
		}
	}
	clear(total)
	for _, share := range shares {
		vec.Sub(share, share, top)
		vec.Exp(share, share)
		vec.Add(total, total, share)
	}
	if rng != nil {
		smc.PickByShare(value, shares, total, rng)
		m.follow(shares[0], l)
	}
	vec.Log(total, total)
	vec.Add(total, total, top)
	vec.Add(logL, logL, total)
	return m.close(logL)
}
