package expr

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// An Input is an [Arg] or a [Choice].
type Input struct {
	ID, Dim int
	States  int // 0 for an Arg
}

// walk calls visit on each node under roots, parents first. A node that is not
// small is entered once; when it is met again, again is its position among
// those, counted from 1.
func walk(visit func(n *node, again int), roots ...Expr) {
	w := walker{visit: visit}
	for _, e := range roots {
		w.enter(treeOf(e))
	}
}

type walker struct {
	visit func(n *node, again int)
	seen  map[*node]int
}

func (w *walker) enter(n *node) {
	if !n.small {
		if again := w.seen[n]; again > 0 {
			w.visit(n, again)
			return
		}
		if w.seen == nil {
			w.seen = map[*node]int{}
		}
		w.seen[n] = len(w.seen) + 1
	}
	w.visit(n, 0)
	for _, a := range n.args {
		w.enter(a)
	}
}

// Inputs returns the distinct inputs of the expressions in ascending order,
// or the first mistake in them.
func Inputs(es ...Expr) ([]Input, error) {
	inputs, _, err := leavesOf(es...)
	return inputs, err
}

// Params returns the distinct parameters of the expressions, oldest first.
func Params(es ...Expr) []*Param {
	_, params, _ := leavesOf(es...)
	return params
}

func leavesOf(es ...Expr) (inputs []Input, params []*Param, err error) {
	walk(func(n *node, _ int) {
		err = cmp.Or(err, n.err)
		switch n.op {
		case opArg:
			inputs = append(inputs, Input{n.index, n.dim, n.leaf.states})
		case opParam:
			params = append(params, n.leaf.param)
		}
	}, es...)
	slices.SortFunc(inputs, byID)
	inputs = slices.Compact(inputs)
	for i := 1; i < len(inputs) && err == nil; i++ {
		if inputs[i].ID == inputs[i-1].ID {
			err = fmt.Errorf("input %d is used with two different shapes", inputs[i].ID)
		}
	}
	slices.SortFunc(params, func(a, b *Param) int { return cmp.Compare(a.node.leaf.serial, b.node.leaf.serial) })
	return inputs, slices.Compact(params), err
}

// Jumps returns the parameters under a [LogStep] or a [Floor], in which the
// expressions are not continuous.
func Jumps(es ...Expr) []*Param {
	var steps []Expr
	walk(func(n *node, _ int) {
		if n.op == opLogStep || n.op == opGuard || n.op == opFloor {
			steps = append(steps, n)
		}
	}, es...)
	return Params(steps...)
}

// Key appends to key a description of the expressions that does not depend on
// their inputs' numbers, only on the order of those. It also returns the
// numbers, ascending, in the storage of ids. Where keys are equal, a factor
// built from one list of expressions serves for the other.
func Key(key []byte, ids []int, es ...Expr) ([]byte, []int) {
	put := func(x uint64) { key = binary.AppendUvarint(key, x) }
	ids = ids[:0]
	walk(func(n *node, again int) {
		put(uint64(again))
		if again > 0 {
			return
		}
		put(uint64(n.op))
		put(uint64(n.dim))
		put(uint64(len(n.args)))
		switch {
		case n.err != nil:
			key = append(key, n.err.Error()...)
		case n.op == opConst:
			for _, x := range n.leaf.values {
				key = binary.LittleEndian.AppendUint64(key, math.Float64bits(x))
			}
		case n.op == opArg:
			put(uint64(n.leaf.states))
			ids = append(ids, n.index)
		case n.op == opIndex:
			put(uint64(n.index))
		case n.leaf != nil:
			put(n.leaf.serial)
		}
	}, es...)

	uses := len(ids)
	ids = append(ids, ids...)
	slices.Sort(ids[:uses])
	distinct := slices.Compact(ids[:uses])
	for _, id := range ids[uses:] {
		rank, _ := slices.BinarySearch(distinct, id)
		put(uint64(rank))
	}
	return key, distinct
}
