package expr

import (
	"math"

	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

type op uint8

const (
	opConst op = iota
	opParam
	opArg
	opIndex
	opStack
	opMatVec
	opSum
	opSelect
	opApply
	opAdd
	opSub
	opMul
	opDiv
	opPow
	opAtan2
	opXLogY
	opWhere
	opExp
	opLog
	opSqrt
	opSin
	opCos
	opTanh
	opAbs
	opFloor
	opSoftplus
	opLogGamma
	opLogPhi
	opLogStep
	opGuard
	numOps
)

// A function is an elementwise operation, on one number and, where there is a
// kernel for it, on a slice. One of one argument ignores y.
type function struct {
	one   func(x, y float64) float64
	slice func(dst, x, y []float64)
}

var functions = [numOps]function{
	opMul:      {func(x, y float64) float64 { return x * y }, vec.Mul},
	opDiv:      {func(x, y float64) float64 { return x / y }, vec.Div},
	opPow:      {one: math.Pow},
	opAtan2:    {one: math.Atan2},
	opXLogY:    {one: xLogY},
	opWhere:    {where, whereSlice},
	opExp:      unary(math.Exp, vec.Exp),
	opLog:      unary(math.Log, vec.Log),
	opSqrt:     unary(math.Sqrt, vec.Sqrt),
	opSin:      unary(math.Sin, nil),
	opCos:      unary(math.Cos, nil),
	opTanh:     unary(math.Tanh, nil),
	opAbs:      unary(math.Abs, nil),
	opFloor:    unary(math.Floor, nil),
	opSoftplus: unary(softplus, vec.Softplus),
	opLogGamma: unary(special.LogGamma, nil),
	opLogPhi:   unary(special.LogPhi, nil),
	opLogStep:  unary(logStep, logStepSlice),
	opGuard:    unary(func(x float64) float64 { return math.Sqrt(logStep(x)) }, func(dst, x []float64) { logStepSlice(dst, x); vec.Sqrt(dst, dst) }),
}

func unary(one func(float64) float64, slice func(dst, x []float64)) function {
	f := function{one: func(x, _ float64) float64 { return one(x) }}
	if slice != nil {
		f.slice = func(dst, x, _ []float64) { slice(dst, x) }
	}
	return f
}

// run applies f to slices. Without a kernel it reuses the last result while
// the arguments repeat, as an observed value does across a block.
func (f function) run(dst, x, y []float64) {
	if f.slice != nil {
		f.slice(dst, x, y)
		return
	}
	for i := range dst {
		if i > 0 && x[i] == x[i-1] && y[i] == y[i-1] && x[i] != 0 {
			dst[i] = dst[i-1]
		} else {
			dst[i] = f.one(x[i], y[i])
		}
	}
}

// Add returns x + y.
func Add(x, y Expr) Expr { return elementwise(opAdd, x, y) }

// Sub returns x − y.
func Sub(x, y Expr) Expr { return elementwise(opSub, x, y) }

// Mul returns x·y.
func Mul(x, y Expr) Expr { return elementwise(opMul, x, y) }

// Div returns x/y.
func Div(x, y Expr) Expr { return elementwise(opDiv, x, y) }

// Neg returns −x.
func Neg(x Expr) Expr { return Mul(Const(-1), x) }

// Pow returns x to the power y.
func Pow(x, y Expr) Expr { return elementwise(opPow, x, y) }

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x Expr) Expr { return elementwise(opAtan2, y, x) }

// Exp returns eˣ.
func Exp(x Expr) Expr { return elementwise(opExp, x) }

// Log returns the natural logarithm.
func Log(x Expr) Expr { return elementwise(opLog, x) }

// Sqrt returns the square root.
func Sqrt(x Expr) Expr { return elementwise(opSqrt, x) }

// Sin returns the sine.
func Sin(x Expr) Expr { return elementwise(opSin, x) }

// Cos returns the cosine.
func Cos(x Expr) Expr { return elementwise(opCos, x) }

// Tanh returns the hyperbolic tangent.
func Tanh(x Expr) Expr { return elementwise(opTanh, x) }

// Abs returns |x|.
func Abs(x Expr) Expr { return elementwise(opAbs, x) }

// Floor returns the greatest whole number not above x.
func Floor(x Expr) Expr { return elementwise(opFloor, x) }

// Softplus returns log(1 + eˣ).
func Softplus(x Expr) Expr { return elementwise(opSoftplus, x) }

// LogGamma returns log |Γ(x)|.
func LogGamma(x Expr) Expr { return elementwise(opLogGamma, x) }

// LogPhi returns the log of the standard normal distribution function.
func LogPhi(x Expr) Expr { return elementwise(opLogPhi, x) }

// XLogY returns x·log y, which is 0 where x is 0 and y is not negative.
func XLogY(x, y Expr) Expr { return elementwise(opXLogY, x, y) }

// LogStep returns 0 where x ≥ 0, and −∞ where x < 0: the log of a constraint.
func LogStep(x Expr) Expr { return elementwise(opLogStep, x) }

// Guard returns 0 where x ≥ 0, and NaN elsewhere. Added to a log-density, it marks an argument that makes no sense.
func Guard(x Expr) Expr { return elementwise(opGuard, x) }

// Where returns x where the constraint c, a sum of [LogStep] terms, is 0, and
// c elsewhere. So a log-density need not be defined outside its support.
func Where(c, x Expr) Expr { return elementwise(opWhere, c, x) }

func xLogY(x, y float64) float64 {
	if x == 0 && y >= 0 {
		return 0
	}
	return x * math.Log(y)
}

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func logStep(x float64) float64 {
	switch {
	case x >= 0:
		return 0
	case x < 0:
		return math.Inf(-1)
	}
	return x
}

func logStepSlice(dst, x []float64) {
	for i, v := range x {
		dst[i] = logStep(v)
	}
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
