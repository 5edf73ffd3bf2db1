package tape

import (
	"math"

	"gonum.org/v1/gonum/mathext"

	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// An Op is the kind of an [Instruction].
type Op uint8

// The operations, on the operands a and b and the number k.
const (
	Const Op = iota // k
	Leaf
	Scale // k·a
	Add   // a + k·b
	Mul   // a·b

	Inv // 1/a
	Exp
	Log
	Sqrt
	Sin
	Cos
	Tanh
	Abs
	Floor
	Softplus // log(1 + eᵃ)
	LogGamma
	LogPhi  // the log of the standard normal distribution function
	LogStep // 0 where a ≥ 0, and −∞ elsewhere
	Guard   // 0 where a ≥ 0, and NaN elsewhere
	Step    // 1 where a ≥ 0, and 0 elsewhere
	Detach  // a, which differentiation takes for a constant
	Tap     // a, as a node of its own in which to differentiate
	digamma

	Pow
	Atan2
	XLogY // a·log b, which is 0 where a is 0 and b is not negative
	Where // b where a is 0, and a elsewhere
	Max
	share // a/b, which is 0 where a is 0
	equal // 1 where a = b, and 0 elsewhere

	Select // the operand that the first operand numbers, counting from the second
	Call   // of a Func; it has no value, but results
	Result // result number k of the call a
	numOps
)

// listed is the arity of an operation on any number of operands.
const listed = -1

// An operation is what is known of an Op. A function of one operand ignores y.
type operation struct {
	arity int
	one   func(x, y float64) float64
	slice func(dst, x, y []float64) // nil if there is no kernel
}

var ops = [numOps]operation{
	Scale:    {arity: 1},
	Add:      {arity: 2},
	Mul:      {arity: 2},
	Inv:      unary(func(x float64) float64 { return 1 / x }, invert),
	Exp:      unary(math.Exp, vec.Exp),
	Log:      unary(special.Log, vec.Log),
	Sqrt:     unary(math.Sqrt, vec.Sqrt),
	Sin:      unary(math.Sin, nil),
	Cos:      unary(math.Cos, nil),
	Tanh:     unary(math.Tanh, nil),
	Abs:      unary(math.Abs, nil),
	Floor:    unary(math.Floor, nil),
	Softplus: unary(func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }, vec.Softplus),
	LogGamma: unary(special.LogGamma, nil),
	LogPhi:   unary(special.LogPhi, nil),
	LogStep:  stepOf(math.Inf(-1), 0),
	Guard:    stepOf(math.NaN(), 0),
	Step:     stepOf(0, 1),
	Detach:   unary(func(x float64) float64 { return x }, assign),
	Tap:      unary(func(x float64) float64 { return x }, assign),
	digamma:  unary(digammaOf, nil),
	Pow:      {arity: 2, one: math.Pow},
	Atan2:    {arity: 2, one: math.Atan2},
	XLogY:    {arity: 2, one: xLogY},
	Where:    {2, where, whereSlice},
	Max:      {2, math.Max, maxSlice},
	share:    {2, shareOf, shareSlice},
	equal:    {arity: 2, one: equalOf},
	Select:   {arity: listed},
	Call:     {arity: listed},
	Result:   {arity: 1},
}

func unary(one func(float64) float64, slice func(dst, x []float64)) operation {
	op := operation{arity: 1, one: func(x, _ float64) float64 { return one(x) }}
	if slice != nil {
		op.slice = func(dst, x, _ []float64) { slice(dst, x) }
	}
	return op
}

// assign copies x to dst, unless they are the same row.
func assign(dst, x []float64) {
	if &dst[0] != &x[0] {
		copy(dst, x)
	}
}

// run sets dst, which may be x, to the results. Without a kernel it reuses the
// last result while the operands repeat, as a reading does across the points.
func (op *operation) run(dst, x, y []float64) {
	if op.slice != nil {
		op.slice(dst, x, y)
		return
	}
	lastX, lastY, result := math.NaN(), math.NaN(), 0.0
	for i, a := range x {
		if b := y[i]; a != lastX || b != lastY || a == 0 {
			lastX, lastY, result = a, b, op.one(a, b)
		}
		dst[i] = result
	}
}

// stepOf returns the function that is below under 0, above from there on, and NaN at NaN.
func stepOf(below, above float64) operation {
	slice := func(dst, x []float64) {
		for i, v := range x {
			switch {
			case v >= 0:
				dst[i] = above
			case v < 0:
				dst[i] = below
			default:
				dst[i] = v
			}
		}
	}
	return unary(func(x float64) float64 {
		one := [1]float64{x}
		slice(one[:], one[:])
		return one[0]
	}, slice)
}

// digammaOf refuses the negative numbers at which gonum's recurrence would not end.
func digammaOf(x float64) float64 {
	if !(x > -1e6) {
		return math.NaN()
	}
	return mathext.Digamma(x)
}

func xLogY(x, y float64) float64 {
	if x == 0 && y >= 0 {
		return 0
	}
	return x * special.Log(y)
}

func where(c, x float64) float64 {
	if c == 0 {
		return x
	}
	return c
}

func whereSlice(dst, c, x []float64) {
	for i := range dst {
		dst[i] = where(c[i], x[i])
	}
}

func maxSlice(dst, x, y []float64) {
	for i := range dst {
		dst[i] = max(x[i], y[i])
	}
}

// choose sets dst[i] to options[z[i]][i]. dst may be z.
func choose(dst, z []float64, options [][]float64) {
	for i, k := range z {
		if 0 <= k && k < float64(len(options)) {
			dst[i] = options[int(k)][i]
		} else {
			dst[i] = math.NaN()
		}
	}
}

func shareOf(x, y float64) float64 {
	if x == 0 {
		return 0
	}
	return x / y
}

func shareSlice(dst, x, y []float64) {
	for i := range dst {
		dst[i] = shareOf(x[i], y[i])
	}
}

func equalOf(x, y float64) float64 {
	if x == y {
		return 1
	}
	return 0
}
