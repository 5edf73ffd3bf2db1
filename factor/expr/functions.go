package expr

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
