package tape_test

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/loupe/loupe/internal/fixture"
	"github.com/loupe/loupe/internal/tape"
)

func init() { fixture.SeedRapid() }

// A point has a value for each leaf: three real inputs, an input that is 0, 1
// or 2, a real parameter and a positive one.
type point [6]float64

const (
	numInputs = 4
	state     = 3
)

// A twin is a node, and the same formula as a plain recursive function.
type twin struct {
	node tape.Node
	at   func(x point) float64
}

// A forest is random formulas that share their parts.
type forest struct {
	*tape.Graph
	leaves []tape.Node
	twins  []twin
	pair   *tape.Func
}

func pairAt(a, b float64) [2]float64 { return [2]float64{math.Sin(a) * b, math.Cos(a + b)} }

func newPair() *tape.Func {
	return &tape.Func{Results: 2, Eval: func(dst, x [][]float64) {
		for i := range x[0] {
			y := pairAt(x[0][i], x[1][i])
			dst[0][i], dst[1][i] = y[0], y[1]
		}
	}}
}

// drawForest uses functions with steps and corners only if rough is set.
func drawForest(t *rapid.T, rough bool) *forest {
	f := &forest{Graph: tape.New(), pair: newPair()}
	f.leaves = append(f.Leaves(len(point{})-1), f.PositiveLeaf())
	for i, leaf := range f.leaves {
		f.twins = append(f.twins, twin{leaf, func(x point) float64 { return x[i] }})
	}
	f.twins = append(f.twins, f.constant(0), f.constant(1), f.constant(-0.75))
	for range rapid.IntRange(1, 16).Draw(t, "size") {
		f.twins = append(f.twins, f.grow(t, rough))
	}
	return f
}

func (f *forest) constant(k float64) twin {
	return twin{f.Const(k), func(point) float64 { return k }}
}

func (f *forest) nodes() []tape.Node {
	var nodes []tape.Node
	for _, w := range f.twins {
		nodes = append(nodes, w.node)
	}
	return nodes
}

func (f *forest) compile(outputs []tape.Node) *tape.Program {
	return f.Compile(outputs, f.leaves[:numInputs], f.leaves[numInputs:])
}

func lgamma(x float64) float64 {
	y, _ := math.Lgamma(x)
	return y
}

func step(below, above float64) func(float64) float64 {
	return func(x float64) float64 {
		switch {
		case x < 0:
			return below
		case x >= 0:
			return above
		}
		return x
	}
}

var unaries = map[tape.Op]func(float64) float64{
	tape.Inv: func(x float64) float64 { return 1 / x }, tape.Exp: math.Exp, tape.Log: math.Log, tape.Sqrt: math.Sqrt,
	tape.Sin: math.Sin, tape.Cos: math.Cos, tape.Tanh: math.Tanh, tape.Abs: math.Abs, tape.Floor: math.Floor,
	tape.Softplus: func(x float64) float64 { return math.Log1p(math.Exp(x)) },
	tape.LogGamma: lgamma,
	tape.LogPhi:   func(x float64) float64 { return math.Log(distuv.UnitNormal.CDF(x)) },
	tape.LogStep:  step(math.Inf(-1), 0), tape.Guard: step(math.NaN(), 0), tape.Step: step(0, 1),
	tape.Detach: func(x float64) float64 { return x }, tape.Tap: func(x float64) float64 { return x },
}

var binaries = map[tape.Op]func(x, y float64) float64{
	tape.Pow: math.Pow, tape.Atan2: math.Atan2, tape.Max: math.Max,
	tape.XLogY: func(x, y float64) float64 {
		if x == 0 && y >= 0 {
			return 0
		}
		return x * math.Log(y)
	},
	tape.Where: func(c, x float64) float64 {
		if c == 0 {
			return x
		}
		return c
	},
}

func (f *forest) unary(op tape.Op, a twin) twin {
	return twin{f.Unary(op, a.node), func(x point) float64 { return unaries[op](a.at(x)) }}
}

func (f *forest) binary(op tape.Op, a, b twin) twin {
	return twin{f.Binary(op, a.node, b.node), func(x point) float64 { return binaries[op](a.at(x), b.at(x)) }}
}

func (f *forest) addScaled(a twin, k float64, b twin) twin {
	return twin{f.AddScaled(a.node, k, b.node), func(x point) float64 { return a.at(x) + k*b.at(x) }}
}

func (f *forest) mul(a, b twin) twin {
	return twin{f.Mul(a.node, b.node), func(x point) float64 { return a.at(x) * b.at(x) }}
}

func (f *forest) sigmoid(a twin) twin {
	return twin{f.Sigmoid(a.node), func(x point) float64 { return 1 / (1 + math.Exp(-a.at(x))) }}
}

// drawPositive returns a function of a that is well above 0, in one of the shapes that the algebra treats apart.
func (f *forest) drawPositive(t *rapid.T, a twin) twin {
	wave := f.unary(tape.Sin, a)
	exp, shifted := f.unary(tape.Exp, wave), f.addScaled(f.constant(2), 1, wave)
	return rapid.SampledFrom([]twin{
		exp, shifted, f.twins[len(point{})-1], f.constant(0.5), f.mul(f.constant(3), exp), f.mul(exp, shifted), f.mul(exp, exp),
		f.unary(tape.Inv, shifted), f.sigmoid(wave), f.addScaled(f.constant(1), -1, f.sigmoid(wave)),
	}).Draw(t, "positive")
}

func (f *forest) grow(t *rapid.T, rough bool) twin {
	earlier := func() twin { return f.twins[len(f.twins)-1-rapid.IntRange(0, len(f.twins)-1).Draw(t, "age")] }
	oneOf := func(ops ...tape.Op) tape.Op { return rapid.SampledFrom(ops).Draw(t, "op") }
	a, b := earlier(), earlier()
	k := rapid.SampledFrom([]float64{1, -1, 0, 2, 0.5, -1.25}).Draw(t, "k")
	positive, small := f.drawPositive(t, b), f.unary(tape.Tanh, a)
	sum := f.addScaled(a, k, b)
	index := rapid.IntRange(0, 1).Draw(t, "result")
	choices := []twin{
		sum, f.mul(small, b), f.mul(f.constant(k), a), f.mul(a, f.twins[numInputs]),
		{f.AddProduct(a.node, small.node, b.node), func(x point) float64 { return a.at(x) + small.at(x)*b.at(x) }},
		{f.Div(a.node, positive.node), func(x point) float64 { return a.at(x) / positive.at(x) }},
		f.unary(oneOf(tape.Inv, tape.Log, tape.Sqrt, tape.LogGamma, tape.Abs, tape.Guard, tape.LogStep), positive),
		f.unary(oneOf(tape.Exp, tape.Cos, tape.Softplus, tape.LogPhi, tape.Tap), small),
		f.binary(tape.Pow, positive, small), f.binary(tape.Pow, positive, f.constant(k)),
		f.binary(oneOf(tape.Atan2, tape.XLogY), a, positive),
		{f.LogSumExp(small.node, positive.node), func(x point) float64 { return math.Log(math.Exp(small.at(x)) + math.Exp(positive.at(x))) }},
		{f.Select(f.leaves[state], a.node, b.node, sum.node), func(x point) float64 { return []twin{a, b, sum}[int(x[state])].at(x) }},
		{f.Call(f.pair, a.node, small.node)[index], func(x point) float64 { return pairAt(a.at(x), small.at(x))[index] }},
	}
	if rough {
		// Steps are taken of a leaf, where rounding cannot change the side.
		leaf := f.twins[rapid.IntRange(0, len(point{})-1).Draw(t, "leaf")]
		choices = append(choices, f.unary(oneOf(tape.Abs, tape.Detach), a), f.unary(oneOf(tape.Floor, tape.Step), leaf),
			f.binary(tape.Max, a, b), f.binary(tape.Where, f.unary(tape.Step, leaf), a))
	}
	return choices[rapid.Uint64().Draw(t, "choice")%uint64(len(choices))]
}

// pointAt returns point i of a fixed sequence. All have the same parameters.
func pointAt(i int) point {
	wave := func(d int) float64 { return 1.5 * math.Sin(float64(3*i+d+1)) }
	return point{wave(0), wave(1), wave(2), float64(i % 3), -0.6, 1.3}
}

// run returns the outputs at the first width points.
func run(p *tape.Program, width int) *tape.Machine {
	first := pointAt(0)
	m := p.Machine(width, []float64{5, 7})
	m.Set(first[numInputs:])
	for d := range numInputs {
		for i := range width {
			m.In(d)[i] = pointAt(i)[d]
		}
	}
	m.Run()
	return m
}

func near(got, want, tolerance float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= tolerance*(1+math.Abs(want)) && !math.IsInf(want, 0)
}
