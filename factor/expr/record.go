package expr

import (
	"cmp"
	"slices"

	"github.com/loupe/loupe/internal/tape"
)

// A Recorder writes expressions out as scalar formulas, for Loupe's own engines.
type Recorder struct {
	// Params lists the parameters met so far, and Leaves their leaves.
	Params []*Param
	Leaves []tape.Node

	g      *tape.Graph
	leafOf map[*Param]tape.Node
	funcs  map[*leaf]*tape.Func

	inputs []Input
	values [][]tape.Node
	done   map[*node][]tape.Node
	store  []tape.Node
}

// NewRecorder returns a recorder that adds to g.
func NewRecorder(g *tape.Graph) *Recorder { return &Recorder{g: g} }

// Record returns the elements of e, which must have no mistake, when each of
// inputs has the elements in values. The inputs ascend by number, and include
// e's own. The result is valid until the next call.
func (r *Recorder) Record(e Expr, inputs []Input, values [][]tape.Node) []tape.Node {
	const worthClearing = 64 // a larger map is slow to clear for each small expression
	if len(r.done) > worthClearing {
		r.done = nil
	}
	clear(r.done)
	r.inputs, r.values, r.store = inputs, values, r.store[:0]
	return r.record(e.tree())
}

func (r *Recorder) record(n *node) []tape.Node {
	if n.small {
		return r.vector(n)
	}
	out, ok := r.done[n]
	if !ok {
		out = r.vector(n)
		put(&r.done, n, out)
	}
	return out
}

// put adds to a map that is made when it is first needed.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// reserve returns room for n elements.
func (r *Recorder) reserve(n int) []tape.Node {
	const fewest = 32
	if len(r.store)+n > cap(r.store) {
		r.store = make([]tape.Node, 0, max(n, 2*cap(r.store), fewest))
	}
	start := len(r.store)
	r.store = r.store[:start+n]
	return r.store[start : start+n : start+n]
}

func (r *Recorder) vector(n *node) []tape.Node {
	if n.op == opArg {
		i, _ := slices.BinarySearchFunc(r.inputs, n.index, func(in Input, id int) int { return cmp.Compare(in.ID, id) })
		return r.values[i]
	}
	var few [2][]tape.Node
	args := few[:0]
	for _, a := range n.args {
		args = append(args, r.record(a))
	}
	switch n.op {
	case opIndex:
		return args[0][n.index : n.index+1]
	case opStack:
		return slices.Concat(args...)
	case opApply:
		return r.g.Call(r.function(n), args[0]...)
	}
	out := r.reserve(n.dim)
	for i := range out {
		out[i] = r.element(n, args, i)
	}
	return out
}

// tapeOps gives the elementwise functions that a tape has as they stand.
var tapeOps = [numOps]tape.Op{
	opPow: tape.Pow, opAtan2: tape.Atan2, opXLogY: tape.XLogY, opWhere: tape.Where,
	opExp: tape.Exp, opLog: tape.Log, opSqrt: tape.Sqrt, opSin: tape.Sin, opCos: tape.Cos, opTanh: tape.Tanh,
	opAbs: tape.Abs, opFloor: tape.Floor, opSoftplus: tape.Softplus, opLogGamma: tape.LogGamma, opLogPhi: tape.LogPhi,
	opLogStep: tape.LogStep, opGuard: tape.Guard,
}

func (r *Recorder) element(n *node, args [][]tape.Node, i int) tape.Node {
	g := r.g
	at := func(arg int) tape.Node { return args[arg][min(i, len(args[arg])-1)] }
	switch n.op {
	case opConst:
		return g.Const(n.leaf.values[i])
	case opParam:
		return r.param(n.leaf.param)
	case opAdd:
		return g.Add(at(0), at(1))
	case opSub:
		return g.Sub(at(0), at(1))
	case opMul:
		return g.Mul(at(0), at(1))
	case opDiv:
		return g.Div(at(0), at(1))
	case opSum:
		return g.Sum(args[0]...)
	case opMatVec:
		sum, row := tape.Zero, args[0][i*len(args[1]):]
		for j, x := range args[1] {
			sum = g.AddProduct(sum, row[j], x)
		}
		return sum
	case opSelect:
		options := r.reserve(len(args) - 1)
		for k := range options {
			options[k] = at(k + 1)
		}
		return g.Select(at(0), options...)
	}
	if len(args) == 1 {
		return g.Unary(tapeOps[n.op], at(0))
	}
	return g.Binary(tapeOps[n.op], at(0), at(1))
}

func (r *Recorder) param(p *Param) tape.Node {
	if leaf, ok := r.leafOf[p]; ok {
		return leaf
	}
	newLeaf := r.g.Leaf
	if p.low >= 0 {
		newLeaf = r.g.PositiveLeaf
	}
	leaf := newLeaf()
	r.bind(p, leaf)
	r.Params, r.Leaves = append(r.Params, p), append(r.Leaves, leaf)
	return leaf
}

// bind makes n stand for p.
func (r *Recorder) bind(p *Param, n tape.Node) { put(&r.leafOf, p, n) }

// function returns the function of an [Apply], on blocks.
func (r *Recorder) function(n *node) *tape.Func {
	if f, ok := r.funcs[n.leaf]; ok {
		return f
	}
	apply := n.leaf.apply
	f := &tape.Func{Results: n.dim, Eval: func(dst, x [][]float64) {
		point := make([]float64, len(x)+len(dst))
		in, out := point[:len(x):len(x)], point[len(x):]
		for i := range dst[0] {
			for d, row := range x {
				in[d] = row[i]
			}
			clear(out)
			apply(out, in)
			for d, row := range dst {
				row[i] = out[d]
			}
		}
	}}
	put(&r.funcs, n.leaf, f)
	return f
}
