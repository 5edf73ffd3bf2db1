package tape_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"pgregory.net/rapid"

	"github.com/loupe/loupe/internal/isa"
	"github.com/loupe/loupe/internal/tape"
)

var widths = []int{1, tape.Narrow, 7, tape.Wide}

func TestMachineMatchesRecursion(t *testing.T) {
	isa.Each(t, func(t *testing.T) {
		rapid.Check(t, func(t *rapid.T) {
			f := drawForest(t, true)
			// An output has a row of its own, so few outputs test the folding of sums.
			first := len(f.twins) - rapid.IntRange(1, len(f.twins)).Draw(t, "outputs")
			p := f.compile(f.nodes()[first:])
			for _, width := range widths {
				m := run(p, width)
				for k, w := range f.twins[first:] {
					for i, got := range m.Out(k) {
						if want := w.at(pointAt(i)); !near(got, want, 1e-11) {
							t.Fatalf("output %d at point %d of %d is %v, want %v", k, i, width, got, want)
						}
					}
				}
			}
		})
	})
}

func TestEvaluatorMatchesRecursion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawForest(t, true)
		twins := append(rapid.SliceOfN(rapid.SampledFrom(f.twins), 0, 4).Draw(t, "outputs"), f.twins[len(f.twins)-1])
		var outputs []tape.Node
		for _, w := range twins {
			outputs = append(outputs, w.node)
		}
		n := rapid.SampledFrom([]int{1, 7, 1100}).Draw(t, "points")
		block := slices.Collect(slices.Chunk(make([]float64, (numInputs+len(twins))*n), n))
		x, got := block[:numInputs], block[numInputs:]
		for i := range n {
			for d := range x {
				x[d][i] = pointAt(i)[d]
			}
		}
		first := pointAt(0)
		f.compile(outputs).Evaluator(first[numInputs:]).Eval(got, x[:1], x[1:])
		for k, w := range twins {
			for _, i := range []int{0, n / 2, n - 1} {
				if want := w.at(pointAt(i)); !near(got[k][i], want, 1e-11) || x[0][i] != pointAt(i)[0] {
					t.Fatalf("output %d at point %d is %v, want %v", k, i, got[k][i], want)
				}
			}
		}
	})
}

func TestExpansionKeepsTheValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawForest(t, true)
		e := f.Expander(f.leaves[:numInputs])
		for k, w := range f.twins {
			offset, terms := e.Expand(w.node)
			sum := f.Scale(offset.K, offset.Of)
			for _, term := range terms {
				if op := f.At(term.Atom).Op; e.Varies(term.Coef.Of) || op == tape.Add || op == tape.Scale {
					t.Fatalf("formula %d is not multiplied out", k)
				}
				sum = f.AddProduct(sum, f.Scale(term.Coef.K, term.Coef.Of), term.Atom)
			}
			if got := run(f.compile([]tape.Node{sum}), 1).Out(0)[0]; !near(got, w.at(pointAt(0)), 1e-11) {
				t.Fatalf("formula %d is %v, want %v", k, got, w.at(pointAt(0)))
			}
		}
	})
}

// at returns the values of nodes when the leaves are x, in the last lane of a machine.
func at(g *tape.Graph, nodes, leaves []tape.Node, width int, x ...float64) []float64 {
	m := g.Compile(nodes, leaves, nil).Machine(width, nil)
	for d := range leaves {
		m.In(d)[width-1] = x[d]
	}
	m.Run()
	values := make([]float64, len(nodes))
	for k := range values {
		values[k] = m.Out(k)[width-1]
	}
	return values
}

func TestEachFunctionAtItsEdges(t *testing.T) {
	edges := []float64{0, 1, -1, 0.5, -2.5, 30, math.Inf(1), math.Inf(-1), math.NaN()}
	g := tape.New()
	leaves := g.Leaves(2)
	check := func(op tape.Op, node, folded tape.Node, want float64, x ...float64) {
		for _, width := range widths {
			if got := at(g, []tape.Node{node, folded}, leaves, width, x...); !near(got[0], want, 1e-14) || !near(got[1], want, 1e-14) {
				t.Errorf("op %d of %v, run and folded, is %v, want %v", op, x, got, want)
			}
		}
	}
	for _, x := range edges {
		for op, f := range unaries {
			check(op, g.Unary(op, leaves[0]), g.Unary(op, g.Const(x)), f(x), x, 0)
		}
		for _, y := range edges[:6] {
			for op, f := range binaries {
				check(op, g.Binary(op, leaves[0], leaves[1]), g.Binary(op, g.Const(x), g.Const(y)), f(x, y), x, y)
			}
		}
	}
	for _, z := range []float64{-1, -0.5, 2, 1 << 32, math.NaN()} {
		check(tape.Select, g.Select(leaves[0], tape.One, leaves[1]), g.Select(g.Const(z), tape.One, leaves[1]), math.NaN(), z, 3)
	}
}

func TestLogSumExpOfExtremes(t *testing.T) {
	g := tape.New()
	x := g.Leaves(2)
	sum := []tape.Node{g.LogSumExp(x...)}
	none := math.Inf(-1)
	for _, c := range [][3]float64{{1000, 1000, 1000 + math.Ln2}, {none, -2000, -2000}, {none, none, none}} {
		if got := at(g, sum, x, 1, c[0], c[1])[0]; !near(got, c[2], 1e-15) {
			t.Errorf("of %v it is %v, want %v", c[:2], got, c[2])
		}
	}
}

// slope returns a central difference of f in leaf d.
func slope(f func(point) float64, x point, d int) float64 {
	return fd.Derivative(func(v float64) float64 {
		x[d] = v
		return f(x)
	}, x[d], &fd.Settings{Formula: fd.Central, Step: 1e-6})
}

func TestGradientMatchesDifferences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawForest(t, false)
		for _, root := range f.twins[len(point{}):] {
			m := run(f.compile(f.Gradient(root.node, f.leaves)), tape.Narrow)
			for d := range f.leaves {
				for i, got := range m.Out(d) {
					if d != state && !near(got, slope(root.at, pointAt(i), d), 1e-6) {
						t.Fatalf("the derivative in leaf %d is %v, want %v", d, got, slope(root.at, pointAt(i), d))
					}
				}
			}
		}
	})
}

func TestGradientOfEachFunction(t *testing.T) {
	g := tape.New()
	leaves := g.Leaves(2)
	check := func(op tape.Op, node tape.Node, f func(point) float64, x point) {
		if math.IsNaN(f(x)) || math.IsInf(f(x), 0) {
			return
		}
		for d, got := range at(g, g.Gradient(node, leaves), leaves, 1, x[:]...) {
			if want := slope(f, x, d); !math.IsNaN(want) && !near(got, want, 1e-7) {
				t.Errorf("op %d at %v: derivative %d is %v, want %v", op, x[:2], d, got, want)
			}
		}
	}
	for _, x := range []point{{0.3, 1.7}, {2.4, 0.2}, {-1.6, 0.9}, {-7.5, -2}, {12.5, -0.4}} {
		for op, f := range unaries {
			if op != tape.Detach {
				check(op, g.Unary(op, leaves[0]), func(x point) float64 { return f(x[0]) }, x)
			}
		}
		for op, f := range binaries {
			if op != tape.Where {
				check(op, g.Binary(op, leaves[0], leaves[1]), func(x point) float64 { return f(x[0], x[1]) }, x)
			}
		}
		inside := g.Binary(tape.Where, g.Unary(tape.LogStep, leaves[0]), g.Mul(leaves[0], leaves[1]))
		check(tape.Where, inside, func(x point) float64 { return unaries[tape.LogStep](x[0]) + x[0]*x[1] }, x)
	}
}

func TestGradientInClosedForm(t *testing.T) {
	g := tape.New()
	x, y := g.Leaf(), g.Leaf()
	tap := g.Unary(tape.Tap, g.Mul(x, y))
	for name, c := range map[string]struct {
		root, wrt  tape.Node
		x, y, want float64
	}{
		"a detached operand": {g.Mul(x, g.Unary(tape.Detach, x)), x, 3, 0, 3},
		"a tap":              {g.Add(g.Mul(tap, tap), g.Mul(x, y)), tap, 3, 2, 12},
		"0·log y at 0":       {g.Binary(tape.XLogY, x, y), y, 0, 0, 0},
		"a guard at its end": {g.Add(g.Unary(tape.Guard, x), x), x, 0, 0, 1},
		"a cube at 0":        {g.Binary(tape.Pow, x, g.Const(3)), x, 0, 0, 0},
		"a far softplus":     {g.Unary(tape.Softplus, x), x, 800, 0, 1},
		"an unchosen log 0":  {g.Select(x, y, g.Unary(tape.Log, y)), y, 0, 0, 1},
		"x·log y, twice":     {g.Gradient(g.Binary(tape.XLogY, x, y), []tape.Node{y})[0], y, 3, 2, -0.75},
		"an absent term":     {g.LogSumExp(x, y), x, math.Inf(-1), 1, 0},
	} {
		if got := at(g, g.Gradient(c.root, []tape.Node{c.wrt}), []tape.Node{x, y}, 1, c.x, c.y)[0]; got != c.want {
			t.Errorf("%s: the derivative is %v, want %v", name, got, c.want)
		}
	}
}

func TestRewriterSubstitutes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawForest(t, false)
		x := f.leaves
		z := float64(rapid.IntRange(0, 2).Draw(t, "state"))
		r := f.Rewriter()
		r.Replace(x[2], tape.One)
		r.All(f.nodes())
		r.Reset()
		// A replacement stands as it is, and a definition is rewritten in turn.
		r.Replace(x[0], f.Add(x[0], x[1]))
		r.Define(x[1], f.Mul(x[0], x[2]))
		r.Replace(x[state], f.Const(z))
		r.Replace(x[4], f.Const(0.25))
		m := run(f.compile(r.All(f.nodes())), tape.Narrow)
		for k, w := range f.twins {
			for i, got := range m.Out(k) {
				p := pointAt(i)
				p[0], p[1], p[state], p[4] = p[0]+p[1], (p[0]+p[1])*p[2], z, 0.25
				if !near(got, w.at(p), 1e-11) {
					t.Fatalf("formula %d is %v, want %v", k, got, w.at(p))
				}
			}
		}
	})
}

func TestRewriterFoldsConstants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, x := drawForest(t, true), pointAt(rapid.IntRange(0, 9).Draw(t, "point"))
		r := f.Rewriter()
		for d, leaf := range f.leaves {
			r.Replace(leaf, f.Const(x[d]))
		}
		for k, w := range f.twins {
			if got, ok := f.Value(r.Of(w.node)); !ok || !near(got, w.at(x), 1e-11) {
				t.Fatalf("formula %d is %v (constant: %v), want %v", k, got, ok, w.at(x))
			}
		}
	})
}

func TestCallUsesAGivenGradient(t *testing.T) {
	// The gradient is not that of Eval, so that differences cannot pass for it.
	f := &tape.Func{
		Results:  1,
		Eval:     func(dst, x [][]float64) { copy(dst[0], x[0]) },
		Gradient: func(_ []float64, grad, x [][]float64) { copy(grad[0], x[1]); copy(grad[1], x[0]) },
	}
	for range 2 { // one graph after another
		g := tape.New()
		x := g.Leaves(2)
		root := g.Add(g.Call(f, x...)[0], g.Call(f, x[0], g.Const(5))[0])
		if got := at(g, append(g.Gradient(root, x), root), x, tape.Narrow, 2, 3); got[0] != 8 || got[1] != 2 || got[2] != 4 {
			t.Errorf("the gradient and the value are %v, want [8 2 4]", got)
		}
	}
}

func TestDifferenceStaysInsideTheDomain(t *testing.T) {
	f := &tape.Func{Results: 1, Eval: func(dst, x [][]float64) {
		for i, v := range x[0] {
			dst[0][i] = 3*v + unaries[tape.Guard](v) + unaries[tape.LogStep](1-v)
		}
	}}
	got := [][]float64{make([]float64, 3)}
	f.Difference(got, [][]float64{{0, 0.5, 1}})
	for i, slope := range got[0] {
		if !near(slope, 3, 1e-9) {
			t.Errorf("slope %d is %v, want 3", i, slope)
		}
	}
}
