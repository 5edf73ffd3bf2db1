package nest

import (
	"cmp"
	"math"
	"slices"

	"github.com/loupe/loupe/internal/fault"
	"github.com/loupe/loupe/internal/tape"
)

// A space is where some elements live: the image of free coordinates under a chart.
type space interface {
	// chart returns, for the coordinates u, the elements and the log of the
	// Jacobian, both worked out in logarithms so that no edge is ever reached.
	chart(g *tape.Graph, u []node) (x []node, logJacobian node)
	// coordinates inverts chart. A point outside the space is reflected into it.
	coordinates(g *tape.Graph, x []node) []node
}

// An interval has bounds that are formulas of earlier elements, so intervals
// make ordered vectors too. A missing bound is infinite.
type interval struct{ low, high node }

func isInfinite(g *tape.Graph, n node) bool {
	x, ok := g.Value(n)
	return ok && math.IsInf(x, 0)
}

func (s interval) chart(g *tape.Graph, u []node) ([]node, node) {
	switch {
	case isInfinite(g, s.high):
		return []node{g.Add(s.low, g.Unary(tape.Exp, u[0]))}, u[0]
	case isInfinite(g, s.low):
		return []node{g.Sub(s.high, g.Unary(tape.Exp, u[0]))}, u[0]
	}
	width, share, rest := g.Sub(s.high, s.low), g.Sigmoid(u[0]), g.Sigmoid(g.Scale(-1, u[0]))
	logWidth := g.Binary(tape.Where, g.Unary(tape.LogStep, width), g.Unary(tape.Log, width))
	return []node{g.AddProduct(s.low, width, share)}, g.Sum(logWidth, g.Unary(tape.Log, share), g.Unary(tape.Log, rest))
}

func (s interval) coordinates(g *tape.Graph, x []node) []node {
	logGap := func(bound node) node {
		if isInfinite(g, bound) {
			return tape.Zero
		}
		return g.Unary(tape.Log, g.Unary(tape.Abs, g.Sub(x[0], bound)))
	}
	if isInfinite(g, s.low) {
		return []node{logGap(s.high)}
	}
	return []node{g.Sub(logGap(s.low), logGap(s.high))}
}

// A simplex is charted by breaking a stick: each element takes a logistic share of what is left.
type simplex struct{}

func (simplex) chart(g *tape.Graph, u []node) (x []node, logJacobian node) {
	left := tape.One
	for _, logit := range u {
		x = append(x, g.Mul(left, g.Sigmoid(logit)))
		rest := g.Sigmoid(g.Scale(-1, logit))
		logJacobian = g.Sum(logJacobian, g.Unary(tape.Log, x[len(x)-1]), g.Unary(tape.Log, rest))
		left = g.Mul(left, rest)
	}
	return append(x, left), logJacobian
}

func (simplex) coordinates(g *tape.Graph, x []node) []node {
	u, left := make([]node, len(x)-1), x[len(x)-1]
	for i := range slices.Backward(u) {
		u[i] = g.Sub(g.Unary(tape.Log, x[i]), g.Unary(tape.Log, left))
		left = g.Add(left, x[i])
	}
	return u
}

// A coordinate is a leaf that ranges over the whole line.
type coordinate struct {
	leaf     node
	start    node // its value, in the joint's leaves and noise
	variable int32
}

// A charting moves a joint to free coordinates.
type charting struct {
	*model
	latest    []node // by node: the last unknown that it depends on, or Zero
	free      []bool // by node: it is a real unknown that nothing has defined yet
	intervals map[node]interval
	buffer    []term
}

// chart returns the joint in free coordinates. Equations define some unknowns
// by the others, and a constraint on an unknown becomes its space.
func (j *joint) chart() (*model, error) {
	g := j.g
	c := charting{model: &model{joint: j, density: g.Sum(j.terms...), values: j.leaves}, free: make([]bool, g.Len())}
	for i, v := range j.Vars {
		for _, leaf := range elements(j, j.leaves, i) {
			c.free[leaf] = j.States[v] == 0 && !j.swept(v) && !slices.Contains(j.simplexes, v)
		}
	}
	for _, z := range j.noise {
		c.free[z] = true
	}
	if err := c.solveEquations(); err != nil {
		return nil, err
	}
	met := c.findIntervals()
	r := g.Rewriter()
	for _, constraint := range met {
		r.Replace(constraint, tape.Zero)
	}
	place := func(s space, x []node, tangent int) {
		u := g.Leaves(tangent)
		values, logJacobian := s.chart(g, u)
		c.density = g.Add(c.density, logJacobian)
		for d, leaf := range x {
			r.Define(leaf, values[d])
		}
		for d, start := range s.coordinates(g, x) {
			c.coordinates = append(c.coordinates, coordinate{u[d], start, j.variableOf(x[0])})
		}
	}
	for _, leaf := range slices.Concat(j.leaves, j.noise) {
		if s, bounded := c.intervals[leaf]; bounded {
			if width, ok := g.Value(g.Sub(s.high, s.low)); ok && !(width > 0) {
				return nil, j.VarError(j.variableOf(leaf), fault.ErrContradiction, "its factors' bounds leave it no room: loosen one")
			}
			place(s, []node{leaf}, 1)
		} else if c.free[leaf] {
			c.coordinates = append(c.coordinates, coordinate{leaf, leaf, j.variableOf(leaf)})
		}
	}
	for _, v := range j.simplexes {
		place(simplex{}, j.value(v), j.Dim(v)-1)
	}
	c.density, c.values = r.Of(c.density), r.All(c.values)
	return c.model, nil
}

// findLatest fills in latest for the nodes that it lacks.
func (c *charting) findLatest() {
	params := c.recorder.Leaves
	var buf [2]node
	for n := node(len(c.latest)); int(n) < c.g.Len(); n++ {
		last := tape.Zero
		if _, isParam := slices.BinarySearch(params, n); c.g.At(n).Op == tape.Leaf && !isParam {
			last = n
		}
		for _, a := range c.g.Operands(&buf, n) {
			last = max(last, c.latest[a])
		}
		c.latest = append(c.latest, last)
	}
}

// solveFor writes e as k·scale·(x − root), where x is free, and root and the
// positive scale depend only on earlier unknowns.
func (c *charting) solveFor(e node) (x node, k float64, scale, root node, ok bool) {
	const longest = 1 << 16
	g := c.g
	c.findLatest()
	x, scale = c.latest[e], tape.One
	if c.buffer, ok = expand(c.buffer, g, e, longest); !ok || !c.free[x] {
		return 0, 0, 0, 0, false
	}
	for _, t := range c.buffer {
		in := g.At(t.n)
		switch other := in.A + in.B - x; {
		case c.latest[t.n] != x:
			root = g.AddScaled(root, -t.k, t.n)
		case k == 0 && t.n == x:
			k = t.k
		case k == 0 && in.Op == tape.Mul && (in.A == x || in.B == x) && c.latest[other] != x && c.isPositive(other):
			k, scale = t.k, other
		default:
			return 0, 0, 0, 0, false
		}
	}
	return x, k, scale, g.Scale(1/k, g.Div(root, scale)), k != 0
}

// isPositive knows the bounds that have been found so far.
func (c *charting) isPositive(n node) bool {
	if s, bounded := c.intervals[n]; bounded {
		low, ok := c.g.Value(s.low)
		return ok && low >= 0
	}
	return c.g.Positive(n)
}

// solveEquations substitutes for the output of each singular factor. Where that
// is observed or defined already, it solves for another unknown.
func (c *charting) solveEquations() error {
	if len(c.equations) == 0 {
		return nil
	}
	g := c.g
	rank := make([]int, len(c.Vars))
	for at, i := range c.ancestralOrder(nil) {
		rank[i] = at
	}
	r := g.Rewriter()
	var others []equation
	for _, e := range c.equations {
		scope := c.Scope(e.node)
		later := func(v int32) bool { return !c.Observed[v] && rank[c.position(v)] >= rank[c.position(scope[0])] }
		if c.Observed[scope[0]] || !c.free[e.left] || slices.ContainsFunc(scope[1:], later) {
			others = append(others, e)
			continue
		}
		r.Define(e.left, e.right)
		c.free[e.left] = false
	}
	c.density, c.values = r.Of(c.density), r.All(c.values)
	solved := g.Rewriter()
	for _, e := range others {
		x, k, scale, root, ok := c.solveFor(r.Of(g.Sub(e.left, e.right)))
		if !ok {
			return unsupported("factor %s has no noise, and its equation cannot be solved for a variable", c.NodeName(e.node))
		}
		solved.Define(x, root)
		c.free[x], c.density = false, g.Sub(c.density, g.Unary(tape.Log, g.Scale(math.Abs(k), scale)))
	}
	c.density, c.values = solved.Of(c.density), solved.All(c.values)
	return nil
}

// findIntervals finds the bounds that the constraints put on free unknowns, and
// returns the constraints that those bounds meet. Any other remains a wall.
func (c *charting) findIntervals() (met []node) {
	g := c.g
	var constraints []node
	for _, t := range split(g, c.density) {
		n := t.n
		if in := g.At(n); in.Op == tape.Where {
			n = in.A
		}
		if op := g.At(n).Op; t.k > 0 && (op == tape.LogStep || isLinear(op)) {
			parts, _ := expand(nil, g, n, math.MaxInt16)
			for _, part := range parts {
				if part.k > 0 && g.At(part.n).Op == tape.LogStep {
					constraints = append(constraints, part.n)
				}
			}
		}
	}
	slices.SortFunc(constraints, cmp.Compare)
	c.intervals = map[node]interval{}
	for _, constraint := range slices.Compact(constraints) {
		x, k, _, bound, ok := c.solveFor(g.At(constraint).A)
		if !ok {
			continue
		}
		s, ok := c.intervals[x]
		if !ok {
			s = interval{g.Const(math.Inf(-1)), g.Const(math.Inf(1))}
		}
		if k > 0 {
			s.low = g.Binary(tape.Max, s.low, bound)
		} else {
			s.high = g.Scale(-1, g.Binary(tape.Max, g.Scale(-1, s.high), g.Scale(-1, bound)))
		}
		c.intervals[x], met = s, append(met, constraint)
	}
	return met
}
