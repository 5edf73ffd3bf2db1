package tape

import "github.com/loupe/loupe/vec"

// The widths for which there are kernels. Any other works too.
const (
	Narrow = 4  // keeps a large program in the cache
	Wide   = 32 // hides the latency of a small or sequential one
)

// A Machine runs a program on a fixed number of points at once, for one goroutine.
type Machine struct {
	program *Program
	width   int
	memory  []float64 // row r is memory[r·width:][:width]
	scratch []float64
	args    [][]float64
}

// Machine returns a machine for width points, at the given values of the parameters.
func (p *Program) Machine(width int, params []float64) *Machine {
	const line = 8 // floats in a cache line; large allocations start on one
	m := &Machine{program: p, width: width, memory: make([]float64, (p.rows*width+line-1)/line*line), scratch: make([]float64, width)}
	vec.Fill(m.rows(0, 1), 1)
	m.Set(params)
	return m
}

// Width returns the number of points.
func (m *Machine) Width() int { return m.width }

// Set gives the parameters new values.
func (m *Machine) Set(params []float64) {
	p := m.program
	for i, x := range params[:p.params] {
		vec.Fill(m.rows(int32(1+p.inputs+i), 1), x)
	}
	m.execute(p.setUp)
}

// In returns the row of input i, for the caller to fill.
func (m *Machine) In(i int) []float64 { return m.rows(int32(1+i), 1) }

// Inputs returns the rows of the first n inputs, end to end, for the caller to fill.
func (m *Machine) Inputs(n int) []float64 { return m.rows(1, int32(n)) }

// Gather fills dst with the first outputs at one point.
func (m *Machine) Gather(dst []float64, point int) {
	for i, row := range m.program.outputs[:len(dst)] {
		dst[i] = m.memory[int(row)*m.width+point]
	}
}

// Run computes the outputs from the inputs.
func (m *Machine) Run() { m.execute(m.program.run) }

// Out returns the row of output i, which the caller must not change.
func (m *Machine) Out(i int) []float64 { return m.rows(m.program.outputs[i], 1) }

func (m *Machine) rows(first, n int32) []float64 {
	return m.memory[int(first)*m.width : int(first+n)*m.width]
}

func (m *Machine) execute(stages []stage) {
	p := m.program
	for _, s := range stages {
		dst, products, counts := m.rows(s.row, s.endRow-s.row), p.products[s.product:], p.counts[s.row:s.endRow]
		switch m.width {
		case 1:
			sumSingle(dst, m.memory, products, counts)
		case Narrow:
			sumNarrow(dst, m.memory, products, counts)
		case Wide:
			sumWide(dst, m.memory, products, counts)
		default:
			m.sum(dst, products, counts)
		}
		for i := s.batch; i < s.endBatch; i++ {
			m.apply(&p.batches[i])
		}
	}
}

// sum fills the rows of dst in turn, each with the sum of its count of products.
func (m *Machine) sum(dst []float64, products []product, counts []int32) {
	for i, count := range counts {
		row := dst[i*m.width:][:m.width]
		for j, t := range products[:count] {
			x := m.rows(t.a, 1)
			if t.b != 0 {
				vec.Mul(m.scratch, x, m.rows(t.b, 1))
				x = m.scratch
			}
			if j == 0 {
				vec.Affine(row, t.k, x, 0)
			} else {
				vec.AddScaled(row, row, t.k, x)
			}
		}
		products = products[count:]
	}
}

func (m *Machine) apply(b *batch) {
	x := m.rows(b.row, b.n)
	if ops[b.op].arity != listed {
		ops[b.op].run(x, x, m.rows(b.row+(b.arity-1)*b.n, b.n))
		return
	}
	m.args = m.args[:0]
	for j := range b.arity {
		m.args = append(m.args, m.rows(b.row+j*b.n, b.n))
	}
	if b.op == Select {
		choose(x, x, m.args[1:])
		return
	}
	for j := range int32(b.f.Results) {
		m.args = append(m.args, m.rows(b.results+j*b.n, b.n))
	}
	b.f.Eval(m.args[b.arity:], m.args[:b.arity])
}
