package tape

// A Rewriter rebuilds formulas with some nodes replaced, and simplifies them
// anew. It remembers its work, so formulas that share a part still do.
type Rewriter struct {
	g *Graph
	// to holds 1 + the result for a node that is done, and ^definition for one that has a definition.
	to      []Node
	touched []Node
	mutable []bool // by node: it may change, as may any past the end
	stack   []Node
	args    []Node
}

// Rewriter returns a rewriter that replaces nothing yet.
func (g *Graph) Rewriter() *Rewriter { return &Rewriter{g: g} }

// RewriterOf is like Rewriter, for a caller that will replace none but the given
// nodes. It passes over formulas that do not depend on them.
func (g *Graph) RewriterOf(nodes []Node) *Rewriter {
	return &Rewriter{g: g, mutable: g.Dependents(nodes)}
}

// Replace makes n become by, as that stands.
func (r *Rewriter) Replace(n, by Node) { r.set(n, by+1) }

// Define makes n become what definition becomes. Definitions must form no cycle.
func (r *Rewriter) Define(n, definition Node) { r.set(n, ^definition) }

// Reset forgets all replacements and definitions.
func (r *Rewriter) Reset() {
	for _, n := range r.touched {
		r.to[n] = 0
	}
	r.touched = r.touched[:0]
}

func (r *Rewriter) set(n, code Node) {
	if int(n) >= len(r.to) {
		r.to = append(r.to, make([]Node, cap(r.g.nodes)-len(r.to))...)
	}
	r.to[n], r.touched = code, append(r.touched, n)
}

func (r *Rewriter) code(n Node) Node {
	if int(n) < len(r.mutable) && !r.mutable[n] {
		return n + 1
	}
	if int(n) >= len(r.to) {
		return 0
	}
	return r.to[n]
}

// All returns what each of the nodes becomes.
func (r *Rewriter) All(nodes []Node) []Node {
	out := make([]Node, len(nodes))
	for i, n := range nodes {
		out[i] = r.Of(n)
	}
	return out
}

// Of returns what root becomes.
func (r *Rewriter) Of(root Node) Node {
	r.stack = append(r.stack[:0], root)
	for len(r.stack) > 0 {
		n := r.stack[len(r.stack)-1]
		if r.code(n) > 0 || r.finish(n) {
			r.stack = r.stack[:len(r.stack)-1]
		}
	}
	return r.code(root) - 1
}

// finish rewrites n, or else stacks what has to be rewritten first and returns false.
func (r *Rewriter) finish(n Node) bool {
	var buf [2]Node
	operands, in := r.g.Operands(&buf, n), r.g.nodes[n]
	code := r.code(n)
	if code < 0 {
		operands = append(buf[:0], ^code)
	} else if option, ok := r.chosen(in, operands); ok {
		code, operands = ^option, append(buf[:0], option)
	} else if in.Op == Select && r.code(operands[0]) <= 0 {
		operands = operands[:1]
	}
	depth, changed := len(r.stack), false
	r.args = r.args[:0]
	for _, a := range operands {
		to := r.code(a)
		if to <= 0 {
			r.stack = append(r.stack, a)
		}
		r.args, changed = append(r.args, to-1), changed || to-1 != a
	}
	switch {
	case len(r.stack) > depth:
		return false
	case code < 0:
		r.Replace(n, r.args[0])
	case changed:
		r.Replace(n, r.g.rebuild(in, r.args))
	default:
		r.Replace(n, n)
	}
	return true
}

// chosen returns the one option that matters, of a selection whose index has become a constant.
func (r *Rewriter) chosen(in Instruction, operands []Node) (option Node, ok bool) {
	if in.Op != Select || r.code(operands[0]) <= 0 {
		return 0, false
	}
	index := r.code(operands[0]) - 1
	if _, ok := r.g.Value(index); !ok {
		return 0, false
	}
	return r.g.Select(index, operands[1:]...), true
}

// rebuild returns the node of an instruction on other operands.
func (g *Graph) rebuild(in Instruction, args []Node) Node {
	switch in.Op {
	case Scale:
		return g.Scale(in.K, args[0])
	case Add:
		return g.AddScaled(args[0], in.K, args[1])
	case Mul:
		return g.Mul(args[0], args[1])
	case Select:
		return g.Select(args[0], args[1:]...)
	case Call:
		return g.call(g.funcs[int(in.K)], args)
	case Result:
		return g.result(args[0], int(in.K))
	}
	if len(args) == 1 {
		return g.Unary(in.Op, args[0])
	}
	return g.Binary(in.Op, args[0], args[1])
}
