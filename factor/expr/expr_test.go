package expr_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/internal/fixture"
)

func init() { fixture.SeedRapid() }

func Example() {
	rho := expr.NewParam("rho", 0.9)
	mean := expr.Add(expr.Const(1), expr.Mul(rho, expr.Sub(expr.Arg(0, 1), expr.Const(1))))
	inputs, _ := expr.Inputs(mean)
	program, _ := expr.Compile(mean, inputs, expr.Values{rho: 0.75})
	fmt.Println(program.Affine())
	// Output: [0.75] [0.25] true
}

// A twin is an expression of a three-element input, and the same function in plain Go.
type twin struct {
	expr.Expr
	at func(x []float64) []float64
}

func zip(a, b twin, e func(x, y expr.Expr) expr.Expr, f func(x, y float64) float64) twin {
	return twin{e(a.Expr, b.Expr), func(x []float64) []float64 {
		u, v := a.at(x), b.at(x)
		out := make([]float64, max(len(u), len(v)))
		for i := range out {
			out[i] = f(u[i%len(u)], v[i%len(v)])
		}
		return out
	}}
}

func each(a twin, e func(expr.Expr) expr.Expr, f func(float64) float64) twin {
	return zip(a, twin{expr.Const(0), func([]float64) []float64 { return []float64{0} }},
		func(x, _ expr.Expr) expr.Expr { return e(x) }, func(x, _ float64) float64 { return f(x) })
}

// grow builds on earlier expressions, so that the result shares its parts.
func grow(t *rapid.T, pool []twin) twin {
	a, b := rapid.SampledFrom(pool).Draw(t, "a"), rapid.SampledFrom(pool).Draw(t, "b")
	bounded := each(each(b, expr.Sin, math.Sin), expr.Exp, math.Exp)
	switch rapid.IntRange(0, 9).Draw(t, "op") {
	case 0:
		return zip(a, b, expr.Add, func(x, y float64) float64 { return x + y })
	case 1:
		return zip(a, b, expr.Sub, func(x, y float64) float64 { return x - y })
	case 2:
		return zip(a, each(b, expr.Tanh, math.Tanh), expr.Mul, func(x, y float64) float64 { return x * y })
	case 3:
		return zip(a, bounded, expr.Div, func(x, y float64) float64 { return x / y })
	case 4:
		return each(bounded, expr.Log, math.Log)
	case 5:
		return each(bounded, expr.Sqrt, math.Sqrt)
	case 6:
		i := rapid.IntRange(0, a.Dim()-1).Draw(t, "i")
		return twin{expr.Index(a.Expr, i), func(x []float64) []float64 { return a.at(x)[i : i+1] }}
	case 7:
		return twin{expr.Dot(bounded.Expr, b.Expr), func(x []float64) []float64 {
			sum, u := 0.0, bounded.at(x)
			for i, v := range b.at(x) {
				sum += u[i] * v
			}
			return []float64{sum}
		}}
	case 8:
		f := func(dst, x []float64) { dst[0], dst[1], dst[2] = x[0], math.Cos(x[len(x)-1]), 2 }
		return twin{expr.Apply(f, 3, a.Expr, b.Expr), func(x []float64) []float64 {
			out := make([]float64, 3)
			f(out, slices.Concat(a.at(x), b.at(x)))
			return out
		}}
	}
	return each(a, expr.Neg, func(x float64) float64 { return -x })
}

func TestProgramMatchesPlainGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := expr.NewParam("p", 9)
		pool := []twin{
			{expr.Arg(4, 3), slices.Clone[[]float64]},
			{expr.Vector(1, -2, 0), func([]float64) []float64 { return []float64{1, -2, 0} }},
			{p, func([]float64) []float64 { return []float64{0.5} }},
		}
		for range rapid.IntRange(1, 9).Draw(t, "size") {
			pool = append(pool, grow(t, pool))
		}
		e := pool[len(pool)-1]
		start, err := expr.Compile(e.Expr, []expr.Input{{ID: 4, Dim: 3}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		start.Element(0) // what is compiled at the start must serve at other values
		program := start.Bind(expr.Values{p: 0.5})
		checkParts(t, program, e)
		n := rapid.SampledFrom([]int{1, 7, 1100}).Draw(t, "n")
		x, got := make([][]float64, 3), make([][]float64, e.Dim())
		for d := range x {
			for i := range n {
				x[d] = append(x[d], math.Sin(float64(3*i+d+1)))
			}
		}
		for k := range got {
			got[k] = make([]float64, n)
		}
		program.Eval(got, x)
		for _, i := range []int{0, n / 2, n - 1} {
			for k, want := range e.at([]float64{x[0][i], x[1][i], x[2][i]}) {
				if math.Abs(got[k][i]-want) > 1e-10*(1+math.Abs(want)) {
					t.Fatalf("element %d of point %d is %v, want %v", k, i, got[k][i], want)
				}
			}
		}
	})
}

// checkParts compares the program's elements, taken apart and as projections, with the twin.
func checkParts(t *rapid.T, program *expr.Program, e twin) {
	x := []float64{0.3, -1.1, 0.8}
	projections, affine := program.Projections()
	for k, want := range e.at(x) {
		args, rest := program.Element(k)
		var block [][]float64
		for _, arg := range args {
			block = append(block, []float64{arg.At(x)})
		}
		got := []float64{0}
		rest(got, block)
		if affine {
			got = append(got, projections[k].At(x))
		}
		for _, value := range got {
			if !(math.Abs(value-want) <= 1e-10*(1+math.Abs(want))) {
				t.Fatalf("element %d, taken apart and projected, is %v, want %v", k, got, want)
			}
		}
	}
}

func TestAnElementHasFewArguments(t *testing.T) {
	x, p := expr.Arg(0, 3), expr.NewParam("p", 2)
	eta := expr.Add(p, expr.Dot(expr.Stack(p, expr.Const(0), expr.Const(5)), x))
	program, err := expr.Compile(expr.Mul(eta, expr.Softplus(eta)), []expr.Input{{Dim: 3}}, expr.Values{p: 3})
	if err != nil {
		t.Fatal(err)
	}
	if args, _ := program.Element(0); fmt.Sprint(args) != "[{[0 2] [3 5] 3}]" {
		t.Errorf("the arguments are %v", args)
	}
}

func TestLongAndSharedExpressions(t *testing.T) {
	x := expr.Arg(0, 1)
	doubled, summed := x, x
	for range 100 {
		doubled = expr.Add(doubled, doubled)
	}
	for range 99_999 {
		summed = expr.Add(summed, x)
	}
	both := expr.Stack(doubled, summed)
	expr.Key(nil, nil, both)
	program, err := expr.Compile(both, []expr.Input{{Dim: 1}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if a, _, ok := program.Affine(); !ok || !slices.Equal(a, []float64{0x1p100, 1e5}) {
		t.Errorf("coefficients %v", a)
	}
}

func TestKey(t *testing.T) {
	key := func(a, b int, c float64) []byte {
		k, ids := expr.Key(nil, nil, expr.Sub(expr.Arg(a, 1), expr.Mul(expr.Const(c), expr.Arg(b, 1))))
		if want := slices.Compact([]int{min(a, b), max(a, b)}); !slices.Equal(ids, want) {
			t.Errorf("inputs %v, want %v", ids, want)
		}
		return k
	}
	if !bytes.Equal(key(1, 2, 3), key(10, 70, 3)) {
		t.Error("the inputs' numbers changed the key")
	}
	for _, other := range [][]byte{key(2, 1, 3), key(1, 1, 3), key(1, 2, 4)} {
		if bytes.Equal(key(1, 2, 3), other) {
			t.Error("different functions share a key")
		}
	}
}

func TestMistakes(t *testing.T) {
	x := expr.Arg(0, 3)
	for want, e := range map[string]expr.Expr{
		"3 and 2 elements":     expr.Exp(expr.Add(x, expr.Vector(1, 2))),
		"NaN":                  expr.Mul(x, expr.Const(math.NaN())),
		"outside a vector":     expr.Index(x, 3),
		"cannot multiply":      expr.Dot(expr.Vector(1, 2), x),
		"nil":                  expr.Add(x, nil),
		"2 options":            expr.Select(expr.Choice(1, 3), x, x),
		"not a discrete":       expr.Select(x, x),
		`parameter "v"`:        expr.Sqrt(expr.PositiveParam("v", 0)),
		"two different shapes": expr.Add(x, expr.Arg(0, 1)),
	} {
		if _, err := expr.Inputs(e); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}
