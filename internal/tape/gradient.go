package tape

import (
	"slices"

	"github.com/loupe/loupe/internal/special"
)

// Gradient returns the derivative of root in each of the nodes wrt, which are
// leaves or taps. Steps and floors have the derivative 0. The result itself
// cannot be differentiated through log Γ.
func (g *Graph) Gradient(root Node, wrt []Node) []Node {
	size := len(g.nodes)
	d := differentiation{Graph: g, adjoint: make([]Node, size), active: make([]bool, size), optional: make([]bool, size)}
	for _, n := range wrt {
		d.active[n] = true
	}
	var buf [2]Node
	for n := range root + 1 {
		if op := g.nodes[n].Op; op == Detach || op == Floor || op == LogStep || op == Guard || op == Step {
			continue
		}
		for _, a := range g.Operands(&buf, n) {
			d.active[n] = d.active[n] || d.active[a]
		}
	}
	d.adjoint[root] = One
	for n := root; n > One; n-- {
		if d.active[n] && d.adjoint[n] != Zero {
			d.pullBack(n)
		}
	}
	gradient := make([]Node, len(wrt))
	for i, n := range wrt {
		gradient[i] = d.adjoint[n]
	}
	return gradient
}

type differentiation struct {
	*Graph
	adjoint  []Node // the derivative of the root in each node
	active   []bool // the node changes with those of interest
	optional []bool // it is under an option of a Select, so its adjoint is 0 where another is chosen
}

// pullBack passes the adjoint of n to its operands.
func (d *differentiation) pullBack(n Node) {
	in, adjoint := d.nodes[n], d.adjoint[n]
	var buf [2]Node
	operands := d.Operands(&buf, n)
	if in.Op == Result {
		operands = d.Operands(&buf, in.A)
	}
	for i, a := range operands {
		d.optional[a] = d.optional[a] || d.optional[n] || in.Op == Select
		switch {
		case !d.active[a]:
		case in.Op == Log && d.optional[n]: // the option that is not chosen may have probability 0
			d.adjoint[a] = d.Add(d.adjoint[a], d.Binary(share, adjoint, a))
		default:
			d.adjoint[a] = d.AddProduct(d.adjoint[a], adjoint, d.partial(n, operands, i))
		}
	}
}

// partial returns the derivative of n in operand i.
func (g *Graph) partial(n Node, operands []Node, i int) Node {
	in := g.nodes[n]
	x, y := in.A, in.B
	either := func(first, second Node) Node { return [2]Node{first, second}[i] }
	switch in.Op {
	case Scale:
		return g.Const(in.K)
	case Add:
		return either(One, g.Const(in.K))
	case Mul:
		return either(y, x)
	case Tap:
		return One
	case Inv:
		return g.Scale(-1, g.Mul(n, n))
	case Exp:
		return n
	case Log:
		return g.Unary(Inv, x)
	case Sqrt:
		return g.Scale(0.5, g.Unary(Inv, n))
	case Sin:
		return g.Unary(Cos, x)
	case Cos:
		return g.Scale(-1, g.Unary(Sin, x))
	case Tanh:
		return g.Sub(One, g.Mul(n, n))
	case Abs:
		return g.AddScaled(g.Const(-1), 2, g.Unary(Step, x))
	case Softplus:
		return g.Unary(Exp, g.Sub(x, n))
	case LogGamma:
		return g.Unary(digamma, x)
	case LogPhi:
		return g.Unary(Exp, g.Sub(g.AddScaled(g.Const(-special.LogSqrt2Pi), -0.5, g.Mul(x, x)), n))
	case Pow:
		return either(g.Mul(y, g.Binary(Pow, x, g.Sub(y, One))), g.Binary(XLogY, n, x))
	case Atan2:
		return g.Div(either(y, g.Scale(-1, x)), g.Add(g.Mul(x, x), g.Mul(y, y)))
	case XLogY:
		return either(g.Unary(Log, y), g.Binary(share, x, y))
	case share:
		return either(g.Unary(Inv, y), g.Scale(-1, g.Binary(share, n, y)))
	case Where:
		return either(Zero, One)
	case Max:
		first := g.Unary(Step, g.Sub(x, y))
		return either(first, g.Sub(One, first))
	case Select:
		if i > 0 {
			return g.Binary(equal, operands[0], g.Const(float64(i-1)))
		}
	case Result:
		f := g.funcs[int(g.nodes[x].K)]
		return g.result(g.call(f.jacobian(len(operands)), slices.Clone(operands)), int(in.K)*len(operands)+i)
	}
	return Zero
}
