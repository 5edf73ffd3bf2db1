package tape

import (
	"math"
	"math/bits"
	"slices"
)

// A Node is a scalar formula of one [Graph].
type Node int32

// The constants that every graph has.
const (
	Zero Node = iota
	One
)

// An Instruction says how a node follows from earlier ones.
type Instruction struct {
	K    float64
	A, B Node // the operands, as far as Op has them; see [Graph.Operands]
	Op   Op
	sign sign
}

// A sign is what is known of a node whatever its leaves are, rounding apart.
type sign uint8

const (
	unknown sign = iota
	nonNegative
	positive
)

// A Graph is a set of formulas. It is safe for concurrent use while no node is added.
type Graph struct {
	nodes []Instruction
	lists []Node  // the operands of Select and Call: A is an offset here, and B a count
	funcs []*Func // by the K of a Call
	table []Node  // open addressing on an instruction's hash; 0 is empty
	held  int     // entries in table

	expander Expander
}

// New returns a graph that has only [Zero] and [One].
func New() *Graph {
	return &Graph{
		nodes: []Instruction{{Op: Const, sign: nonNegative}, {Op: Const, K: 1, sign: positive}},
		table: make([]Node, 64),
	}
}

// Grow makes room for n more nodes.
func (g *Graph) Grow(n int) {
	g.nodes = slices.Grow(g.nodes, n)
	if size := 1 << bits.Len(uint(g.held+n)*3/2); size > len(g.table) {
		g.rehash(size)
	}
}

// Len returns the number of nodes.
func (g *Graph) Len() int { return len(g.nodes) }

// At returns the instruction of n.
func (g *Graph) At(n Node) Instruction { return g.nodes[n] }

// Value returns the value of n if it is a constant.
func (g *Graph) Value(n Node) (x float64, ok bool) { return g.nodes[n].K, g.nodes[n].Op == Const }

// Positive reports whether n is above zero by construction, as an exponential is.
func (g *Graph) Positive(n Node) bool { return g.nodes[n].sign == positive }

// Operands returns the nodes that n is computed from. The result is in buf, or
// else in the graph, and the caller must not change it.
func (g *Graph) Operands(buf *[2]Node, n Node) []Node { return g.operands(buf, &g.nodes[n]) }

func (g *Graph) operands(buf *[2]Node, in *Instruction) []Node {
	arity := ops[in.Op].arity
	if arity == listed {
		return g.lists[in.A : in.A+in.B]
	}
	buf[0], buf[1] = in.A, in.B
	return buf[:arity]
}

// Const returns the number x.
func (g *Graph) Const(x float64) Node {
	switch x {
	case 0:
		return Zero
	case 1:
		return One
	}
	in := Instruction{Op: Const, K: x}
	if x > 0 {
		in.sign = positive
	}
	return g.intern(in)
}

// Leaf returns a new input.
func (g *Graph) Leaf() Node { return g.add(Instruction{Op: Leaf}) }

// Leaves returns n new inputs.
func (g *Graph) Leaves(n int) []Node {
	leaves := make([]Node, n)
	for i := range leaves {
		leaves[i] = g.Leaf()
	}
	return leaves
}

// PositiveLeaf returns a new input that will only be given values above zero.
func (g *Graph) PositiveLeaf() Node { return g.add(Instruction{Op: Leaf, sign: positive}) }

func (g *Graph) add(in Instruction) Node {
	if len(g.nodes) == cap(g.nodes) {
		g.nodes = slices.Grow(g.nodes, len(g.nodes))
	}
	g.nodes = append(g.nodes, in)
	return Node(len(g.nodes) - 1)
}

// intern returns the node that has the instruction, adding it if there is none.
func (g *Graph) intern(in Instruction) Node {
	mask := uint64(len(g.table) - 1)
	i := g.hash(&in) & mask
	for ; g.table[i] != 0; i = (i + 1) & mask {
		if n := g.table[i]; g.equal(&g.nodes[n], &in) {
			return n
		}
	}
	n := g.add(in)
	g.table[i] = n
	g.held++
	if 3*g.held > 2*len(g.table) {
		g.rehash(4 * len(g.table))
	}
	return n
}

// internList is intern for an instruction whose operands are a list.
func (g *Graph) internList(in Instruction, operands []Node) Node {
	before := len(g.nodes)
	in.A, in.B = Node(len(g.lists)), Node(len(operands))
	g.lists = append(g.lists, operands...)
	n := g.intern(in)
	if len(g.nodes) == before {
		g.lists = g.lists[:in.A]
	}
	return n
}

func (g *Graph) hash(in *Instruction) uint64 {
	const odd = 0x9e3779b97f4a7c15
	h := math.Float64bits(in.K) + uint64(in.Op)
	h = (h ^ h>>32) * odd
	var buf [2]Node
	for _, a := range g.operands(&buf, in) {
		h = (h ^ h>>32 + uint64(a)) * odd
	}
	return h ^ h>>32
}

func (g *Graph) equal(x, y *Instruction) bool {
	if x.Op != y.Op || math.Float64bits(x.K) != math.Float64bits(y.K) {
		return false
	}
	if ops[x.Op].arity == listed {
		return slices.Equal(g.lists[x.A:x.A+x.B], g.lists[y.A:y.A+y.B])
	}
	return x.A == y.A && x.B == y.B
}

func (g *Graph) rehash(size int) {
	g.table = make([]Node, size)
	mask := uint64(size - 1)
	for n := int(One) + 1; n < len(g.nodes); n++ {
		if g.nodes[n].Op == Leaf {
			continue
		}
		i := g.hash(&g.nodes[n]) & mask
		for g.table[i] != 0 {
			i = (i + 1) & mask
		}
		g.table[i] = Node(n)
	}
}

// Dependents marks the given nodes, and every node that is computed from one.
func (g *Graph) Dependents(of []Node) []bool {
	marked := make([]bool, len(g.nodes))
	first := Node(len(g.nodes))
	for _, n := range of {
		marked[n], first = true, min(first, n)
	}
	var buf [2]Node
	for n := first; int(n) < len(g.nodes); n++ {
		for _, a := range g.Operands(&buf, n) {
			marked[n] = marked[n] || marked[a]
		}
	}
	return marked
}

// Uses counts, for each node, how often it is one of the roots or an operand of
// a node that they are computed from.
func (g *Graph) Uses(roots ...Node) []int32 {
	uses := make([]int32, len(g.nodes))
	last := Zero
	for _, n := range roots {
		uses[n]++
		last = max(last, n)
	}
	var buf [2]Node
	for n := last; n > One; n-- {
		if uses[n] > 0 {
			for _, a := range g.Operands(&buf, n) {
				uses[a]++
			}
		}
	}
	return uses
}
