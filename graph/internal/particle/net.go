package particle

import (
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/fault"
)

const none = -1

// A net is a part in its own numbering, to which a solver may add variables and
// nodes that the graph does not have.
type net struct {
	graph *problem.Graph
	ids   []int32 // the graph's numbers of the first variables, ascending
	vars  []variable
	nodes []node

	order     []int32 // the variables, each after its owner's other variables
	logVolume float64 // what uniform owners have divided out of the evidence
}

type variable struct {
	dim, states int32
	owner       int32 // the node it is drawn from, or none
	integer     bool
	low, high   []float64 // the box that all its factors allow; nil if there is none
}

type node struct {
	*kind
	id    int32   // the graph's node, or the one it stands for; may be none
	ports []int32 // the net's variables; ^v for the graph's observed variable v
	owns  bool
}

// A kind is a factor with what it can do. What it cannot do is nil.
type kind struct {
	factor.Factor
	conditional factor.Conditional
	generative  factor.Generative
	density     factor.Density // against length or counting, so not that of a singular factor
	estimated   factor.Estimated
	variants    []factor.Density
}

func newKind(f factor.Factor) *kind {
	k := &kind{Factor: f}
	k.conditional, _ = f.(factor.Conditional)
	k.generative, _ = f.(factor.Generative)
	if !singular(f) {
		k.density, _ = factor.DensityOf(f)
	}
	if k.estimated, _ = f.(factor.Estimated); k.estimated != nil {
		k.variants = k.estimated.Variants()
	}
	return k
}

func singular(f factor.Factor) bool {
	switch f := f.(type) {
	case factor.Generative:
		return f.NoiseDim() < f.Ports()[0].Dim
	case factor.Linear:
		g, err := belief.GaussianFromForm(f.Form())
		return err != nil || g.Singular()
	}
	return false
}

// newNet gathers some variables and nodes of g.
func newNet(g *problem.Graph, vars, nodes []int32) *net {
	n := &net{graph: g, ids: vars, vars: make([]variable, len(vars)), nodes: make([]node, len(nodes))}
	for i, v := range vars {
		n.vars[i] = variable{dim: int32(g.Dim(v)), states: g.States[v], owner: none}
	}
	kinds := map[int32]*kind{}
	ports := make([]int32, 0, 2*len(nodes))
	for i, id := range nodes {
		k := kinds[g.Kind[id]]
		if k == nil {
			k = newKind(g.Factors[g.Kind[id]])
			kinds[g.Kind[id]] = k
		}
		for _, v := range g.Scope(id) {
			if g.Observed[v] {
				ports = append(ports, ^v)
			} else {
				ports = append(ports, n.local(v))
			}
		}
		n.nodes[i] = node{kind: k, id: id, ports: slices.Clip(ports[len(ports)-len(g.Scope(id)):])}
	}
	return n
}

// local returns the net's number for a variable of the graph.
func (n *net) local(v int32) int32 {
	i, _ := slices.BinarySearch(n.ids, v)
	return int32(i)
}

// addVar adds a variable that only the net knows.
func (n *net) addVar(dim, states int) int32 {
	n.vars = append(n.vars, variable{dim: int32(dim), states: int32(states), owner: none})
	return int32(len(n.vars) - 1)
}

// addNode adds a node that stands for the graph's node id.
func (n *net) addNode(f factor.Factor, id int32, ports ...int32) {
	n.nodes = append(n.nodes, node{kind: newKind(f), id: id, ports: ports})
}

// direct gives each variable an owner if it can, and orders the variables. It
// visits the nodes breadth first, so that along a chain the order is time's.
func (n *net) direct() error {
	n.findSupports()
	for i := range n.nodes {
		n.claim(int32(i))
	}
	n.sort()
	for v := range n.vars {
		if err := n.spreadEvenly(int32(v)); err != nil {
			return err
		}
	}
	for i := range n.nodes {
		if nd := &n.nodes[i]; !nd.owns && nd.density == nil {
			return n.nodeError(nd, fault.ErrUnsupported,
				"it has no density, and its output is observed or drawn from another factor, so no particle would satisfy it: give it some noise")
		}
	}
	return nil
}

// findSupports fills in which variables are whole numbers, and their boxes.
func (n *net) findSupports() {
	for i := range n.nodes {
		nd := &n.nodes[i]
		for p, port := range nd.Ports() {
			if v := nd.ports[p]; v >= 0 && (port.Integer || port.States > 0) {
				n.vars[v].integer = true
			}
		}
		if b, ok := nd.Factor.(factor.Bounded); ok && nd.ports[0] >= 0 {
			n.vars[nd.ports[0]].confine(b.Bounds())
		}
	}
	for i := range n.vars {
		if v := &n.vars[i]; v.states > 0 {
			v.integer = true // even if no factor is on it
			v.confine([]float64{0}, []float64{float64(v.states - 1)})
		}
	}
}

func (v *variable) confine(low, high []float64) {
	if v.low == nil {
		v.low, v.high = slices.Clone(low), slices.Clone(high)
	}
	for d := range v.low {
		v.low[d], v.high[d] = max(v.low[d], low[d]), min(v.high[d], high[d])
	}
}

// claim makes node i the owner of its output, unless that has an owner already.
// A node with no density comes first, since drawing is all it can do.
func (n *net) claim(i int32) {
	nd := &n.nodes[i]
	child := nd.ports[0]
	if nd.conditional == nil || child < 0 || slices.Contains(nd.ports[1:], child) {
		return
	}
	v, port := &n.vars[child], nd.Ports()[0]
	switch {
	case nd.density != nil && v.integer && !port.Integer && port.States == 0:
	case v.owner == none:
		v.owner, nd.owns = i, true
	case nd.density == nil:
		n.disown(child)
		v.owner, nd.owns = i, true
	}
}

func (n *net) disown(v int32) {
	n.nodes[n.vars[v].owner].owns, n.vars[v].owner = false, none
}

// parents returns the other ports of v's owner.
func (n *net) parents(v int32) []int32 {
	if n.vars[v].owner == none {
		return nil
	}
	return n.nodes[n.vars[v].owner].ports[1:]
}

// sort fills in order. Where owners form a cycle, one of them is disowned.
func (n *net) sort() {
	const open, placed = 1, 2
	state := make([]uint8, len(n.vars))
	n.order = make([]int32, 0, len(n.vars))
	var stack []int32
	for _, v := range n.breadthFirst() {
		for stack = append(stack, v); len(stack) > 0; {
			v := stack[len(stack)-1]
			if state[v] != 0 {
				if stack = stack[:len(stack)-1]; state[v] == open {
					state[v], n.order = placed, append(n.order, v)
				}
				continue
			}
			state[v] = open
			if slices.ContainsFunc(n.parents(v), func(p int32) bool { return p >= 0 && state[p] == open }) {
				n.disown(v)
			}
			for _, p := range n.parents(v) {
				if p >= 0 && state[p] == 0 {
					stack = append(stack, p)
				}
			}
		}
	}
}

// breadthFirst lists the variables by their distance from the first.
func (n *net) breadthFirst() []int32 {
	// The nodes of variable v are a linked list through its edges.
	type edge struct{ node, next int32 }
	edges, head := make([]edge, 0, 2*len(n.nodes)), slices.Repeat([]int32{none}, len(n.vars))
	for i, v := range slices.Backward(n.nodes) {
		for _, v := range v.ports {
			if v >= 0 {
				edges = append(edges, edge{int32(i), head[v]})
				head[v] = int32(len(edges) - 1)
			}
		}
	}
	list, listed, seen := make([]int32, 0, len(n.vars)), make([]bool, len(n.vars)), make([]bool, len(n.nodes))
	add := func(v int32) {
		if v >= 0 && !listed[v] {
			list, listed[v] = append(list, v), true
		}
	}
	for next, root := 0, int32(0); next < len(n.vars); next++ {
		for ; next == len(list); root++ {
			add(root)
		}
		for e := head[list[next]]; e != none; e = edges[e].next {
			if i := edges[e].node; !seen[i] {
				seen[i] = true
				for _, v := range n.nodes[i].ports {
					add(v)
				}
			}
		}
	}
	return list
}

// spreadEvenly gives a uniform owner to a variable that has none but lies in a
// finite box. It also refuses a box that is empty.
func (n *net) spreadEvenly(i int32) error {
	v := &n.vars[i]
	volume := 0.0
	for d := range v.low {
		c := newChart(v.low[d], v.high[d], v.integer)
		if !(c.low < c.high) {
			return n.varError(i, fault.ErrContradiction, "its factors' bounds leave it no room: loosen one")
		}
		volume += math.Log(c.high - c.low)
	}
	if v.owner == none && v.low != nil && volume < math.Inf(1) {
		n.addNode(newEven(v, volume), none, i)
		n.claim(int32(len(n.nodes) - 1))
		n.logVolume += volume
	}
	return nil
}

func (n *net) nodeError(nd *node, kind error, format string, args ...any) error {
	if nd.id == none {
		v := max(0, slices.Max(nd.ports))
		return n.varError(v, kind, format, args...)
	}
	return n.graph.NodeError(nd.id, kind, format, args...)
}

// varError names v, or the first variable if the graph does not know v.
func (n *net) varError(v int32, kind error, format string, args ...any) error {
	if int(v) >= len(n.ids) {
		v = 0
	}
	return n.graph.VarError(n.ids[v], kind, format, args...)
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", fault.ErrUnsupported, fmt.Sprintf(format, args...))
}
