package tape

import (
	"slices"
	"sync"

	"github.com/loupe/loupe/vec"
)

// An Evaluator runs a program on blocks of any length, at fixed values of its
// parameters. It reads the inputs where they lie and holds no memory for points,
// so there can be many. It is safe for concurrent use.
//
// It is a list of vector kernels on registers: the inputs, the outputs, and then
// some temporaries. What depends on the parameters alone is in the kernels' numbers.
type Evaluator struct {
	steps []step
	temps int
}

// A step sets register dst from the registers x and y.
type step struct {
	op        Op // Const is c; Scale is k·x + c; Add is y + k·x
	dst, x, y int32
	k, c      float64
	list      *list
}

// A list has the registers of a Select, or of a Call and then of its results.
type list struct {
	registers []int32
	f         *Func
}

// fixedRows returns the value of each row before the first that the inputs lead to.
func (p *Program) fixedRows(params []float64) []float64 {
	rows := p.rows
	if len(p.run) > 0 {
		rows = int(p.run[0].row)
	}
	m := Machine{program: p, width: 1, memory: make([]float64, rows)}
	m.memory[0] = 1
	m.Set(params)
	return m.memory
}

// Evaluator returns an evaluator at the given values of the parameters.
func (p *Program) Evaluator(params []float64) *Evaluator {
	a := allocation{
		fixed: p.fixedRows(params), target: slices.Repeat([]int32{none}, p.rows), holder: slices.Repeat([]int32{none}, p.rows),
		steps: make([]step, 0, len(p.products)), scratch: int32(p.inputs + len(p.outputs)),
	}
	a.last = a.scratch
	for i := range int32(p.inputs) {
		a.holder[1+i] = i
	}
	for k, row := range p.outputs {
		a.target[row] = int32(p.inputs + k)
	}
	for _, s := range p.run {
		products := p.products[s.product:]
		for row := s.row; row < s.endRow; row++ {
			a.sum(row, products[:p.counts[row]])
			products = products[p.counts[row]:]
		}
		for _, b := range p.batches[s.batch:s.endBatch] {
			for i := range b.n {
				a.apply(&b, i)
			}
		}
	}
	for k, row := range p.outputs {
		switch dst, x := int32(p.inputs+k), a.holder[row]; {
		case x == none:
			a.steps = append(a.steps, step{op: Const, dst: dst, c: a.fixed[row]})
		case x != dst:
			a.steps = append(a.steps, step{op: Tap, dst: dst, x: x, y: x})
		}
	}
	return &Evaluator{a.steps, int(a.last-a.scratch) + 1}
}

// none is the register of a row that is fixed.
const none = -1

// An allocation gives registers to a program's rows, and lists the steps that fill them.
type allocation struct {
	steps         []step
	fixed         []float64
	target        []int32 // by row: the register to write it to
	holder        []int32 // by row: the register to read it from, which for a copy is that of the original
	scratch, last int32   // the first and the last temporary
}

// room returns the register to which a row is to be written.
func (a *allocation) room(row int32) int32 {
	if a.target[row] == none {
		a.last++
		a.target[row] = a.last
	}
	return a.target[row]
}

// split returns a product as k·x·y, with its fixed rows in k. Where it has fewer
// than two others, y is none, and then x.
func (a *allocation) split(t product) (k float64, x, y int32) {
	k, x, y = t.k, a.holder[t.a], a.holder[t.b]
	if y == none {
		k *= a.fixed[t.b]
	}
	if x == none {
		return k * a.fixed[t.a], y, none
	}
	return k, x, y
}

// sum computes a row.
func (a *allocation) sum(row int32, products []product) {
	var offset float64
	for _, t := range products {
		k, x, _ := a.split(t)
		if x == none {
			offset += k
		}
	}
	sum := int32(none)
	for _, t := range products {
		k, x, y := a.split(t)
		if y != none {
			dst := a.scratch
			if sum == none {
				dst = a.room(row)
			}
			a.steps = append(a.steps, step{op: Mul, dst: dst, x: x, y: y})
			x = dst
		}
		switch {
		case x == none:
		case sum != none:
			a.steps = append(a.steps, step{op: Add, dst: a.room(row), k: k, x: x, y: sum})
			sum = a.room(row)
		case k == 1 && offset == 0:
			sum = x
		default:
			a.steps = append(a.steps, step{op: Scale, dst: a.room(row), k: k, x: x, c: offset})
			sum = a.room(row)
		}
	}
	if sum == none {
		sum = a.room(row)
		a.steps = append(a.steps, step{op: Const, dst: sum, c: offset})
	}
	a.holder[row] = sum
}

// apply computes application i of a batch.
func (a *allocation) apply(b *batch, i int32) {
	row := b.row + i
	s := step{op: b.op, x: a.holder[row], y: a.holder[row+(b.arity-1)*b.n]}
	if ops[b.op].arity == listed {
		s.list = &list{f: b.f}
		for j := range b.arity {
			s.list.registers = append(s.list.registers, a.holder[row+j*b.n])
		}
	}
	if b.op == Call {
		for j := range int32(b.f.Results) {
			result := b.results + j*b.n + i
			a.holder[result] = a.room(result)
			s.list.registers = append(s.list.registers, a.room(result))
		}
	} else {
		s.dst = a.room(row)
		a.holder[row] = s.dst
	}
	a.steps = append(a.steps, s)
}

// A workspace holds the registers for one chunk of points.
type workspace struct {
	registers, args [][]float64
	store           []float64
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Eval sets dst[k][i] to output k at point i. The blocks x, taken in turn, hold
// the inputs. They must not overlap dst.
func (e *Evaluator) Eval(dst [][]float64, x ...[][]float64) {
	const cacheFloats, minChunk, maxChunk = 1 << 12, 64, 1024
	n := len(dst[0])
	chunk := min(n, max(minChunk, min(maxChunk, cacheFloats/e.temps&^(minChunk-1))))

	w := workspaces.Get().(*workspace)
	w.store = slices.Grow(w.store[:0], e.temps*chunk)[:e.temps*chunk]
	for lo := 0; lo < n; lo += chunk {
		hi := min(lo+chunk, n)
		w.registers = w.registers[:0]
		for _, block := range x {
			for _, column := range block {
				w.registers = append(w.registers, column[lo:hi])
			}
		}
		for _, column := range dst {
			w.registers = append(w.registers, column[lo:hi])
		}
		for t := range e.temps {
			w.registers = append(w.registers, w.store[t*chunk:][:hi-lo])
		}
		w.run(e.steps)
	}
	clear(w.registers)
	workspaces.Put(w)
}

func (w *workspace) run(steps []step) {
	r := w.registers
	for i := range steps {
		switch s := &steps[i]; s.op {
		case Const:
			vec.Fill(r[s.dst], s.c)
		case Scale:
			vec.Affine(r[s.dst], s.k, r[s.x], s.c)
		case Add:
			vec.AddScaled(r[s.dst], r[s.y], s.k, r[s.x])
		case Mul:
			vec.Mul(r[s.dst], r[s.x], r[s.y])
		case Select, Call:
			w.runList(s)
		default:
			ops[s.op].run(r[s.dst], r[s.x], r[s.y])
		}
	}
}

func (w *workspace) runList(s *step) {
	w.args = w.args[:0]
	for _, r := range s.list.registers {
		w.args = append(w.args, w.registers[r])
	}
	if s.op == Select {
		choose(w.registers[s.dst], w.args[0], w.args[1:])
	} else {
		arity := len(w.args) - s.list.f.Results
		s.list.f.Eval(w.args[arity:], w.args[:arity])
	}
	clear(w.args)
}
