package tape

// Numbers collects multiples that depend on parameters alone, so as to compute
// them together at any values of those.
type Numbers struct {
	nodes []Node
	index map[Node]int32
}

// A Number is one of [Numbers].
type Number struct {
	k      float64
	output int32 // counted from 1; 0 for a constant
}

// Add returns the number that stands for m.
func (s *Numbers) Add(m Multiple) Number {
	if m.Of == One || m.K == 0 {
		return Number{k: m.K}
	}
	if s.index == nil {
		s.index = map[Node]int32{}
	}
	if s.index[m.Of] == 0 {
		s.nodes = append(s.nodes, m.Of)
		s.index[m.Of] = int32(len(s.nodes))
	}
	return Number{m.K, s.index[m.Of]}
}

// Compile returns the program whose [Program.Values] give the numbers theirs.
func (s *Numbers) Compile(g *Graph, params []Node) *Program {
	if len(s.nodes) == 0 {
		return noProgram
	}
	return g.Compile(s.nodes, nil, params)
}

var noProgram = new(Program)

// Values returns the outputs of a program that has no inputs.
func (p *Program) Values(params []float64) []float64 {
	if len(p.outputs) == 0 {
		return nil
	}
	rows, values := p.fixedRows(params), make([]float64, len(p.outputs))
	for i, row := range p.outputs {
		values[i] = rows[row]
	}
	return values
}

// At returns the value of n.
func (n Number) At(values []float64) float64 {
	if n.output == 0 {
		return n.k
	}
	return n.k * values[n.output-1]
}
