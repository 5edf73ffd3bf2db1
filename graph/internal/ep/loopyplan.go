package ep

import (
	"fmt"
	"slices"

	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
)

// A network has a place for each message: one from every unit to each of its free
// variables. A message, like a variable's belief, is precision-times-mean and
// then a row-major precision.
type network struct {
	*model
	links   []link  // by unit
	senders []int32 // the units that a schedule sees

	// By edge.
	target      []int32
	message, at []int32 // where its message and its variable's belief are

	beliefAt []int32 // by variable
	// The messages that make up the state come first. The others never change, or follow from those.
	stateMessages, messagesLen, beliefsLen int
	// hiddenState reports that the stand-ins do not follow from the messages.
	hiddenState bool
}

type link struct {
	first, end int32 // its edges
	// A row is a unit on scalars that sees just one projection of them: a linear
	// factor of one row, or one site. It sends in a few operations an edge.
	row bool
	// leaf is a group on the row's last variable, which has no other unit; or −1.
	// The two send as one, as a noisy comparison and its outcome should.
	leaf int32
}

// PlanLoopy plans loopy propagation, with the limits of [Plan].
func PlanLoopy(p *problem.Part, s *problem.Settings) (problem.Solver, error) {
	m, err := newModelWithin(p, s.Budget)
	if err != nil {
		return nil, err
	}
	net := newNetwork(m)
	run := func(r *run, fresh bool) (posterior, problem.Summary, error) { return net.newLoopy(r).converge(fresh) }
	text := fmt.Sprintf("Gaussian messages on %d edges; %s", len(net.target), m.census())
	return &solver{model: m, engine: run, explanation: text, replan: again(PlanLoopy, *s)}, nil
}

func newNetwork(m *model) *network {
	net := &network{model: m, links: make([]link, len(m.units)), beliefAt: make([]int32, m.NumVars()), hiddenState: len(m.transitions) > 0}
	for _, v := range m.Vars {
		net.beliefAt[v] = int32(net.beliefsLen)
		net.beliefsLen += m.MarginalLen(v)
	}
	var columns []int
	var free []int32
	degree, lone := make([]int32, m.NumVars()), slices.Repeat([]int32{-1}, m.NumVars())
	for _, u := range m.Nodes {
		columns, free = distinctColumns(columns, free, m.Graph, m.Scope(u))
		first, unit := int32(len(net.target)), &m.units[u]
		net.target = append(net.target, free...)
		net.links[u] = link{first, int32(len(net.target)), width(m.Graph, free) == len(free) && m.hasOneRow(u), -1}
		for _, v := range free {
			degree[v]++
		}
		if unit.isGroup() && len(free) == 1 && net.links[u].row {
			lone[free[0]] = u
		}
		net.hiddenState = net.hiddenState || unit.end-unit.first > 1
	}
	sends := make([]bool, len(m.units))
	for u := range sends {
		sends[u] = len(net.scope(int32(u))) > 1 || !m.units[u].isLinear()
	}
	for _, u := range m.Nodes {
		l, scope := &net.links[u], net.scope(u)
		i := slices.IndexFunc(scope, func(v int32) bool { return degree[v] == 2 && lone[v] >= 0 })
		if last := len(scope) - 1; l.row && m.units[u].isLinear() && last > 0 && i >= 0 {
			scope[i], scope[last] = scope[last], scope[i]
			l.leaf = lone[scope[last]]
			sends[l.leaf] = false
		}
	}
	net.placeMessages(sends)
	return net
}

func (u *unit) isLinear() bool { return !u.isGroup() && u.transition < 0 }

func (m *model) hasOneRow(u int32) bool {
	if unit := &m.units[u]; unit.isGroup() {
		return unit.end-unit.first == 1 && m.sites[unit.first].Dim() == 1
	}
	form := m.Factors[m.Kind[u]].(factor.Linear).Form()
	return len(form.B) == 1 && len(form.Tilt) == 0
}

func (net *network) scope(u int32) []int32 { return net.target[net.links[u].first:net.links[u].end] }

func (net *network) placeMessages(sends []bool) {
	net.message, net.at = make([]int32, len(net.target)), make([]int32, len(net.target))
	for _, state := range []bool{true, false} {
		net.stateMessages = net.messagesLen
		for u, l := range net.links {
			if state && sends[u] {
				net.senders = append(net.senders, int32(u))
			}
			for e := l.first; e < l.end; e++ {
				if state == (sends[u] && (l.leaf < 0 || e < l.end-1)) {
					net.message[e], net.at[e] = int32(net.messagesLen), net.beliefAt[net.target[e]]
					net.messagesLen += net.MarginalLen(net.target[e])
				}
			}
		}
	}
}
