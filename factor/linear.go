package factor

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/vec"
)

// LinearGaussian returns the conditional y ~ N(b + Σ aₖ·xₖ, cov), on the ports
// y, x₀, x₁, …. A nil b is zero. cov may be singular, and a nil one is zero.
func LinearGaussian(b []float64, cov mat.Symmetric, a ...mat.Matrix) Factor {
	const name = "linear-Gaussian"
	if slices.ContainsFunc(a, isNil) {
		return invalid(name, errors.New("a matrix is nil"))
	}
	dim := len(b)
	switch {
	case !isNil(cov):
		dim = cov.SymmetricDim()
	case len(a) > 0:
		dim, _ = a[0].Dims()
	}
	if b != nil && len(b) != dim {
		return invalid(name, fmt.Errorf("its offset has %d elements, but its output has %d", len(b), dim))
	}
	ports := append(make([]Port, 0, 1+len(a)), Real("out", dim))
	for k, m := range a {
		rows, cols := m.Dims()
		if rows != dim {
			return invalid(name, fmt.Errorf("matrix %d has %d rows, but its output has %d elements", k, rows, dim))
		}
		ports = append(ports, Real(inputName(k), cols))
	}

	form := conditionalForm(dim, width(ports))
	copy(form.B, b)
	for i := range dim {
		row := form.A[i*form.Dim+dim:]
		for k, m := range a {
			for j := range ports[k+1].Dim {
				row[j] = -m.At(i, j)
			}
			row = row[ports[k+1].Dim:]
		}
		for j := 0; j < dim && !isNil(cov); j++ {
			form.Cov[i*dim+j] = cov.At(i, j)
		}
	}
	return newConditional(&header{name: name, ports: ports}, form)
}

func inputName(k int) string {
	if names := [...]string{"input 0", "input 1"}; k < len(names) {
		return names[k]
	}
	return "input " + strconv.Itoa(k)
}

// Equal returns the constraint that two real variables of dimension dim are equal.
func Equal(dim int) Factor {
	if dim < 1 {
		return invalid("equal", fmt.Errorf("its dimension is %d", dim))
	}
	form := conditionalForm(dim, 2*dim)
	for i := range dim {
		form.A[i*form.Dim+dim+i] = -1
	}
	return newConditional(&header{name: "equal", ports: []Port{Real("left", dim), Real("right", dim)}}, form)
}

// Observation returns the likelihood of having read a variable as value, with
// independent noise of the given variance on each element. To change a reading
// between runs, make it a variable and observe that.
func Observation(variance float64, value ...float64) Factor {
	dim := len(value)
	form := conditionalForm(dim, dim)
	copy(form.B, value)
	for i := range dim {
		form.Cov[i*dim+i] = variance
	}
	return newLinear(&header{name: "observation", ports: []Port{Real("x", dim)}}, form)
}

// conditionalForm returns the form whose A is [I 0], and which is otherwise zero.
func conditionalForm(rows, dim int) *belief.Form {
	store := make([]float64, rows*(dim+1+rows))
	a, b := rows*dim, rows*(dim+1)
	form := &belief.Form{Dim: dim, A: store[:a:a], B: store[a:b:b], Cov: store[b:]}
	for i := range rows {
		form.A[i*dim+i] = 1
	}
	return form
}

// A linear factor is its form. Exact methods need no more, so the rest is made on demand.
type linear struct {
	*header
	form     *belief.Form
	once     sync.Once
	gaussian *belief.Gaussian
}

func newLinear(h *header, form *belief.Form) *linear { return &linear{header: h, form: form} }

func (l *linear) Form() *belief.Form { return l.form }

func (l *linear) LogDensity(dst []float64, x [][]float64) {
	l.once.Do(func() { l.gaussian, _ = belief.GaussianFromForm(l.form) }) // Check has vouched for the form
	belief.LogProbs(dst, l.gaussian, x)
}

// A conditional is a linear factor whose A is [I −G]: y = B + G·x + root·noise.
type conditional struct {
	linear
	rootOnce sync.Once
	root     []float64 // dim × rank
	rank     int
}

func newConditional(h *header, form *belief.Form) *conditional {
	return &conditional{header: h, form: form}
}

func (c *conditional) NoiseDim() int {
	c.rootOnce.Do(func() { c.root, c.rank, _ = rootOf(c.form.Cov, len(c.form.B)) })
	return c.rank
}

func (c *conditional) Push(dst, given, noise [][]float64) {
	dim, rank := len(c.form.B), c.NoiseDim()
	for i, y := range dst {
		started := false
		add := func(coef float64, x []float64) {
			switch {
			case coef == 0:
			case started:
				vec.AddScaled(y, y, coef, x)
			default:
				vec.Affine(y, coef, x, c.form.B[i])
				started = true
			}
		}
		for j, z := range noise {
			add(c.root[i*rank+j], z)
		}
		for j, x := range given {
			add(-c.form.A[i*c.form.Dim+dim+j], x)
		}
		if !started {
			vec.Fill(y, c.form.B[i])
		}
	}
}

func (c *conditional) Draw(dst, given [][]float64, rng *vec.Rand) { drawNoise(c, dst, given, rng) }

// A pusher is the part of Generative from which its draws follow.
type pusher interface {
	NoiseDim() int
	Push(dst, given, noise [][]float64)
}

type noiseBlock struct {
	store   []float64
	columns [][]float64
}

var noiseBlocks = sync.Pool{New: func() any { return new(noiseBlock) }}

func drawNoise(f pusher, dst, given [][]float64, rng *vec.Rand) {
	n, dim := len(dst[0]), f.NoiseDim()
	b := noiseBlocks.Get().(*noiseBlock)
	b.store, b.columns = slices.Grow(b.store[:0], dim*n)[:dim*n], b.columns[:0]
	rng.Normal(b.store)
	for d := range dim {
		b.columns = append(b.columns, b.store[d*n:(d+1)*n])
	}
	f.Push(dst, given, b.columns)
	noiseBlocks.Put(b)
}
