package tape

import (
	"math"
	"slices"
)

// The constructors here keep formulas in a normal form. A constant multiplier
// stands outside a product, and a constant is the first operand of a sum. Scales
// are mostly eᵘ, so logarithms, roots and reciprocals of those are taken on u,
// where nothing overflows.

// leastNormal stands for "just above 0" in bounds, and is lost beside any positive formula.
const leastNormal = 0x1p-1022

// Split returns k and m such that n is k·m, and m has no constant multiplier. For a constant, m is One.
func (g *Graph) Split(n Node) (k float64, m Node) {
	switch in := &g.nodes[n]; in.Op {
	case Const:
		return in.K, One
	case Scale:
		return in.K, in.A
	}
	return 1, n
}

// Scale returns k·x. It is 0 where k is, whatever x is.
func (g *Graph) Scale(k float64, x Node) Node {
	if k == 0 || x == Zero {
		return Zero
	}
	inner, x := g.Split(x)
	k *= inner
	switch {
	case x == One || k == 0:
		return g.Const(k)
	case k == 1:
		return x
	}
	in := Instruction{Op: Scale, K: k, A: x}
	if k > 0 {
		in.sign = g.nodes[x].sign
	}
	return g.intern(in)
}

// Add returns x + y.
func (g *Graph) Add(x, y Node) Node { return g.AddScaled(x, 1, y) }

// Sub returns x − y.
func (g *Graph) Sub(x, y Node) Node { return g.AddScaled(x, -1, y) }

// Sum returns the sum of the terms.
func (g *Graph) Sum(terms ...Node) Node {
	sum := Zero
	for _, t := range terms {
		sum = g.Add(sum, t)
	}
	return sum
}

// AddScaled returns x + k·y.
func (g *Graph) AddScaled(x Node, k float64, y Node) Node {
	if k == 0 || y == Zero {
		return x
	}
	inner, y := g.Split(y)
	k *= inner
	switch xk, xm := g.Split(x); {
	case xm == y:
		return g.Scale(xk+k, y)
	case xm == One:
		return g.shift(xk, k, y)
	case y == One:
		return g.shift(k, xk, xm)
	}
	return g.sum(x, k, y)
}

// AddProduct returns x + a·b.
func (g *Graph) AddProduct(x, a, b Node) Node {
	ak, a := g.Split(a)
	bk, b := g.Split(b)
	if ak == 0 || bk == 0 {
		return x
	}
	return g.AddScaled(x, ak*bk, g.Mul(a, b))
}

// shift returns c + k·y, for a y that is neither a constant nor scaled.
func (g *Graph) shift(c, k float64, y Node) Node {
	in := g.nodes[y]
	switch {
	case math.IsInf(c, 0) || math.IsNaN(c):
		return g.Const(c)
	case c == 0, math.Abs(c) <= leastNormal && k > 0 && in.sign == positive:
		return g.Scale(k, y)
	case in.Op == Add && g.nodes[in.A].Op == Const:
		return g.shift(c+k*g.nodes[in.A].K, k*in.K, in.B)
	}
	if u, ok := g.logit(y); ok && c == -k { // 1 − σ(u) = σ(−u), which does not round to 0
		return g.Scale(c, g.Sigmoid(g.Scale(-1, u)))
	}
	return g.sum(g.Const(c), k, y)
}

func (g *Graph) sum(x Node, k float64, y Node) Node {
	in := Instruction{Op: Add, A: x, K: k, B: y}
	if a, b := g.nodes[x].sign, g.nodes[y].sign; k > 0 && min(a, b) > unknown {
		in.sign = max(a, b)
	}
	return g.intern(in)
}

// Sigmoid returns σ(u) = 1/(1 + e⁻ᵘ).
func (g *Graph) Sigmoid(u Node) Node {
	return g.Unary(Exp, g.Scale(-1, g.Unary(Softplus, g.Scale(-1, u))))
}

// logit returns u if x is Sigmoid(u).
func (g *Graph) logit(x Node) (u Node, ok bool) {
	if g.nodes[x].Op != Exp {
		return 0, false
	}
	k, m := g.Split(g.nodes[x].A)
	if k != -1 || g.nodes[m].Op != Softplus {
		return 0, false
	}
	return g.Scale(-1, g.nodes[m].A), true
}

// Mul returns x·y.
func (g *Graph) Mul(x, y Node) Node {
	xk, x := g.Split(x)
	yk, y := g.Split(y)
	x, y = min(x, y), max(x, y)
	in := Instruction{Op: Mul, A: x, B: y, sign: min(g.nodes[x].sign, g.nodes[y].sign)}
	switch {
	case xk == 0 || yk == 0:
		return Zero
	case x == One:
		return g.Scale(xk*yk, y)
	case g.nodes[y].Op == Inv && g.nodes[y].A == x && g.Positive(x):
		return g.Const(xk * yk)
	case x == y && g.nodes[x].Op == Exp:
		return g.Scale(xk*yk, g.Unary(Exp, g.Scale(2, g.nodes[x].A)))
	case x == y:
		in.sign = max(in.sign, nonNegative)
	}
	return g.Scale(xk*yk, g.intern(in))
}

// Div returns x/y.
func (g *Graph) Div(x, y Node) Node {
	if g.nodes[x].Op == Const && g.nodes[y].Op == Const {
		return g.Const(g.nodes[x].K / g.nodes[y].K)
	}
	return g.Mul(x, g.Unary(Inv, y))
}

// Unary returns op(x), for a function of one operand.
func (g *Graph) Unary(op Op, x Node) Node {
	in := g.nodes[x]
	if in.Op == Const {
		return g.Const(ops[op].one(in.K, 0))
	}
	if simpler, ok := g.simplify(op, x); ok {
		return simpler
	}
	out := Instruction{Op: op, A: x}
	switch op {
	case Exp, Softplus:
		out.sign = positive
	case Sqrt, Abs:
		out.sign = max(in.sign, nonNegative)
	case Inv, Detach, Tap:
		out.sign = in.sign
	}
	return g.intern(out)
}

// simplify returns op(x) in a simpler form, if it has one.
func (g *Graph) simplify(op Op, x Node) (Node, bool) {
	in := g.nodes[x]
	switch {
	case in.sign > unknown && (op == LogStep || op == Guard):
		return Zero, true
	case in.sign > unknown && op == Abs:
		return x, true
	case op == Inv:
		switch in.Op {
		case Inv:
			return in.A, true
		case Exp:
			return g.Unary(Exp, g.Scale(-1, in.A)), true
		case Scale:
			return g.Scale(1/in.K, g.Unary(Inv, in.A)), true
		}
	case op == Sqrt && in.Op == Exp:
		return g.Unary(Exp, g.Scale(0.5, in.A)), true
	case op == Log:
		switch {
		case in.Op == Exp:
			return in.A, true
		case in.Op == Inv:
			return g.Scale(-1, g.Unary(Log, in.A)), true
		case in.Op == Scale && in.K > 0:
			return g.Add(g.Unary(Log, g.Const(in.K)), g.Unary(Log, in.A)), true
		case in.Op == Mul && (g.Positive(in.A) || g.Positive(in.B)):
			return g.Add(g.Unary(Log, in.A), g.Unary(Log, in.B)), true
		}
	}
	return 0, false
}

// Binary returns op(x, y), for a function of two operands.
func (g *Graph) Binary(op Op, x, y Node) Node {
	a, b := g.nodes[x], g.nodes[y]
	out := Instruction{Op: op, A: x, B: y}
	switch {
	case a.Op == Const && b.Op == Const:
		return g.Const(ops[op].one(a.K, b.K))
	case op == Pow:
		return g.power(x, y)
	case op == XLogY && x == Zero:
		return g.Unary(Guard, y)
	case op == XLogY && (a.Op == Const || b.sign == positive):
		return g.Mul(x, g.Unary(Log, y))
	case op == share && (a.Op == Const || b.sign == positive):
		return g.Div(x, y)
	case op == Where && x == Zero:
		return y
	case op == Where && a.Op == Const:
		return x
	case op == Max && (x == y || a.below(b)):
		return y
	case op == Max && b.below(a):
		return x
	case op == Max:
		out.sign = max(a.sign, b.sign)
	}
	return g.intern(out)
}

// below reports whether in is a constant that other is known not to be under.
func (in Instruction) below(other Instruction) bool {
	return in.Op == Const && (math.IsInf(in.K, -1) || in.K <= leastNormal && other.sign == positive)
}

func (g *Graph) power(x, y Node) Node {
	if k, ok := g.Value(y); ok {
		switch k {
		case 0:
			return One
		case 1:
			return x
		case 2:
			return g.Mul(x, x)
		case -1:
			return g.Unary(Inv, x)
		case 0.5:
			return g.Unary(Sqrt, x)
		}
	}
	if g.Positive(x) {
		return g.Unary(Exp, g.Mul(y, g.Unary(Log, x)))
	}
	return g.intern(Instruction{Op: Pow, A: x, B: y})
}

// Select returns options[z], which is NaN where z is not the index of one.
func (g *Graph) Select(z Node, options ...Node) Node {
	if k, ok := g.Value(z); ok {
		if 0 <= k && k < float64(len(options)) {
			return options[int(k)]
		}
		return g.Const(math.NaN())
	}
	in := Instruction{Op: Select, sign: positive}
	for _, n := range options {
		in.sign = min(in.sign, g.nodes[n].sign)
	}
	return g.internList(in, slices.Concat([]Node{z}, options))
}

// LogSumExp returns log Σ eˣ over the terms, without overflow.
func (g *Graph) LogSumExp(terms ...Node) Node {
	terms = slices.DeleteFunc(slices.Clone(terms), func(n Node) bool {
		x, ok := g.Value(n)
		return ok && math.IsInf(x, -1)
	})
	switch len(terms) {
	case 0:
		return g.Const(math.Inf(-1))
	case 1:
		return terms[0]
	}
	// The floor keeps −∞ − (−∞) out. A balanced tree of maxima has few levels.
	tops := append(slices.Clone(terms), g.Const(-math.MaxFloat64))
	for len(tops) > 1 {
		tops = append(tops[2:], g.Binary(Max, tops[0], tops[1]))
	}
	top, sum := g.Unary(Detach, tops[0]), Zero
	for _, n := range terms {
		sum = g.Add(sum, g.Unary(Exp, g.Sub(n, top)))
	}
	return g.Add(top, g.Unary(Log, sum))
}
