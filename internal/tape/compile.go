package tape

import (
	"cmp"
	"slices"
)

// A Program computes some nodes from some leaves. It is safe for concurrent use,
// and does not refer to its graph.
//
// Its memory is a table of rows. Row 0 is 1, the inputs and the parameters come
// next, and each other row is a sum of products of earlier ones, to which a
// function may then be applied in place.
type Program struct {
	inputs, params, rows int
	outputs              []int32 // rows
	setUp, run           []stage // what depends on the parameters alone, and the rest
	products             []product
	counts               []int32 // by row: its number of products
	batches              []batch
}

// A product is k times row a times row b.
type product = struct {
	k    float64
	a, b int32
}

// A stage takes the sums of some rows, and then applies some batches.
type stage struct {
	row, endRow, product, batch, endBatch int32
}

// A batch applies one function n times. Operand j of application i is in
// row + j·n + i, and a call's results are laid out likewise from results.
type batch struct {
	op                     Op
	row, n, arity, results int32
	f                      *Func
}

// Size returns a measure of the work of one run: its products, and a few for each function.
func (p *Program) Size() int {
	const perFunction = 4
	size := 1
	if len(p.run) > 0 {
		size += len(p.products) - int(p.run[0].product)
		for _, b := range p.batches[p.run[0].batch:] {
			size += perFunction * int(b.n)
			if b.f != nil {
				size += b.f.Cost * int(b.n)
			}
		}
	}
	return size
}

// Outputs returns the number of outputs.
func (p *Program) Outputs() int { return len(p.outputs) }

// Rows returns the number of values that a machine holds for each point.
func (p *Program) Rows() int { return p.rows }

// A compilation holds what is known of each node while a program is made.
type compilation struct {
	*Graph
	*Program
	uses    []int32
	varies  []bool  // it depends on an input
	stored  []bool  // it has a row, where other nodes are folded into the sum that uses them
	level   []int32 // the most functions on a path to it
	row     []int32
	spacing map[Node]int32 // by call: the distance between the rows of its results
	pending []weighted
}

type weighted struct {
	k float64
	n Node
}

// Compile returns the program of the outputs. Every leaf that they depend on
// must be an input, which varies from point to point, or else a parameter.
func (g *Graph) Compile(outputs, inputs, params []Node) *Program {
	c := compilation{
		Graph: g, Program: &Program{inputs: len(inputs), params: len(params), rows: 1},
		uses: g.Uses(outputs...), varies: g.Dependents(inputs), spacing: map[Node]int32{},
		stored: make([]bool, len(g.nodes)), level: make([]int32, len(g.nodes)), row: make([]int32, len(g.nodes)),
	}
	for _, n := range slices.Concat(inputs, params) {
		c.row[n] = int32(c.rows)
		c.rows++
	}
	c.counts = make([]int32, c.rows)
	c.chooseStored(outputs)
	fixed, varying := c.levels()
	c.setUp, c.run = c.stages(fixed), c.stages(varying)
	c.outputs = make([]int32, len(outputs))
	for i, n := range outputs {
		c.outputs[i] = c.rowOf(n)
	}
	return c.Program
}

func isSum(op Op) bool { return op == Const || op == Scale || op == Add || op == Mul }

// chooseStored gives a row to each node that is an output, a function, a
// multiplicand, used twice, or worth computing only once for all points.
func (c *compilation) chooseStored(outputs []Node) {
	for _, n := range outputs {
		c.stored[n] = true
	}
	var buf [2]Node
	for n := Node(len(c.nodes) - 1); n > One; n-- {
		if c.uses[n] == 0 {
			continue
		}
		op := c.nodes[n].Op
		c.stored[n] = c.stored[n] || !isSum(op) || c.uses[n] > 1 && op != Const && op != Scale
		for _, a := range c.Operands(&buf, n) {
			repeated := op == Scale && !c.stored[n] && c.uses[n] > 1
			hoisted := c.varies[n] && !c.varies[a] && c.nodes[a].Op != Const
			c.stored[a] = c.stored[a] || op == Mul || repeated || hoisted
		}
	}
}

// levels returns the nodes to compute, those that do not vary and those that do.
// Each list is sorted by level, and has a level's functions before its sums.
func (c *compilation) levels() (fixed, varying []Node) {
	var buf [2]Node
	var todo []Node
	deepest := int32(0)
	for n := range Node(len(c.nodes)) {
		if c.uses[n] == 0 {
			continue
		}
		op := c.nodes[n].Op
		for _, a := range c.Operands(&buf, n) {
			if c.varies[a] == c.varies[n] {
				c.level[n] = max(c.level[n], c.level[a])
			}
		}
		switch {
		case op == Leaf && c.row[n] == 0:
			panic("tape: a leaf is neither an input nor a parameter")
		case op == Leaf || op == Result || !c.stored[n]:
			continue
		case !isSum(op):
			c.level[n]++
		}
		todo, deepest = append(todo, n), max(deepest, c.level[n])
	}
	c.postpone(todo, deepest)
	half := 2 * (deepest + 1)
	key := func(n Node) int32 {
		k := 2 * c.level[n]
		if isSum(c.nodes[n].Op) {
			k++
		}
		if c.varies[n] {
			k += half
		}
		return k
	}
	start := make([]int32, 2*half+1)
	for _, n := range todo {
		start[key(n)+1]++
	}
	for k := range 2 * half {
		start[k+1] += start[k]
	}
	sorted, split := make([]Node, len(todo)), start[half]
	for _, n := range todo {
		sorted[start[key(n)]] = n
		start[key(n)]++
	}
	return sorted[:split], sorted[split:]
}

// postpone moves each function that would have few companions to the last level
// that its users allow. The logarithms along a chain then make one batch at its end.
func (c *compilation) postpone(nodes []Node, deepest int32) {
	const deep, few = 32, 16
	if deepest < deep {
		return
	}
	crowd := make([]int32, deepest+1)
	for _, n := range nodes {
		if !isSum(c.nodes[n].Op) {
			crowd[c.level[n]]++
		}
	}
	last := slices.Repeat([]int32{deepest}, len(c.nodes))
	var buf [2]Node
	for n := Node(len(c.nodes) - 1); n > One; n-- {
		if c.uses[n] == 0 {
			continue
		}
		op := c.nodes[n].Op
		function := !isSum(op) && op != Result
		if !function || crowd[c.level[n]] < few {
			c.level[n] = last[n]
		}
		before := c.level[n]
		if function {
			before--
		}
		for _, a := range c.Operands(&buf, n) {
			if c.varies[a] == c.varies[n] {
				last[a] = min(last[a], before)
			}
		}
	}
}

// stages lays out sorted nodes. A stage has the sums of one level, and the functions of the next.
func (c *compilation) stages(nodes []Node) (stages []stage) {
	for len(nodes) > 0 {
		s := stage{row: int32(c.rows), product: int32(len(c.products)), batch: int32(len(c.batches))}
		for ; len(nodes) > 0 && isSum(c.nodes[nodes[0]].Op); nodes = nodes[1:] {
			c.row[nodes[0]] = c.emit(nodes[0], true)
		}
		n := 0
		for n < len(nodes) && !isSum(c.nodes[nodes[n]].Op) && c.level[nodes[n]] == c.level[nodes[0]] {
			n++
		}
		c.addBatches(nodes[:n])
		s.endRow, s.endBatch = int32(c.rows), int32(len(c.batches))
		c.placeResults(c.batches[s.batch:], nodes[:n])
		stages, nodes = append(stages, s), nodes[n:]
	}
	return stages
}

// addBatches sorts functions of one level into batches, and emits their operands.
func (c *compilation) addBatches(nodes []Node) {
	compare := func(x, y Node) int {
		a, b := &c.nodes[x], &c.nodes[y]
		if a.Op != b.Op || ops[a.Op].arity != listed {
			return cmp.Compare(a.Op, b.Op)
		}
		return cmp.Or(cmp.Compare(a.K, b.K), cmp.Compare(a.B, b.B))
	}
	slices.SortStableFunc(nodes, compare)
	var buf [2]Node
	for len(nodes) > 0 {
		n, in := 1, c.nodes[nodes[0]]
		for n < len(nodes) && compare(nodes[0], nodes[n]) == 0 {
			n++
		}
		b := batch{op: in.Op, row: int32(c.rows), n: int32(n), arity: int32(len(c.Operands(&buf, nodes[0])))}
		if in.Op == Call {
			b.f = c.funcs[int(in.K)]
		}
		for j := range b.arity {
			for i, node := range nodes[:n] {
				c.emit(c.Operands(&buf, node)[j], false)
				c.row[node] = b.row + int32(i)
			}
		}
		c.batches, nodes = append(c.batches, b), nodes[n:]
	}
}

// placeResults gives rows to the results of the calls among a stage's batches.
func (c *compilation) placeResults(batches []batch, nodes []Node) {
	for i := range batches {
		b := &batches[i]
		if b.op == Call {
			b.results = int32(c.rows)
			for j, n := range nodes[:b.n] {
				c.row[n], c.spacing[n] = b.results+int32(j), b.n
			}
			c.rows += int(b.n) * b.f.Results
			c.counts = append(c.counts, make([]int32, c.rows-len(c.counts))...)
		}
		nodes = nodes[b.n:]
	}
}

func (c *compilation) rowOf(n Node) int32 {
	if in := &c.nodes[n]; in.Op == Result {
		return c.row[in.A] + int32(in.K)*c.spacing[in.A]
	}
	return c.row[n]
}

// emit adds a row that holds root, and returns it. If own is set it is the row of root itself.
func (c *compilation) emit(root Node, own bool) int32 {
	first := len(c.products)
	c.pending = append(c.pending[:0], weighted{1, root})
	for len(c.pending) > 0 {
		t := c.pending[len(c.pending)-1]
		c.pending = c.pending[:len(c.pending)-1]
		switch in := &c.nodes[t.n]; {
		case in.Op == Const:
			c.products = append(c.products, product{k: t.k * in.K})
		case c.stored[t.n] && (!own || t.n != root):
			c.products = append(c.products, product{k: t.k, a: c.rowOf(t.n)})
		case in.Op == Mul:
			c.products = append(c.products, product{t.k, c.rowOf(in.A), c.rowOf(in.B)})
		case in.Op == Scale:
			c.pending = append(c.pending, weighted{t.k * in.K, in.A})
		default:
			c.pending = append(c.pending, weighted{t.k * in.K, in.B}, weighted{t.k, in.A})
		}
	}
	c.counts = append(c.counts, int32(len(c.products)-first))
	c.rows++
	return int32(c.rows - 1)
}
