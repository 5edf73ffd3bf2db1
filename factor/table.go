package factor

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor/expr"
	"github.com/loupe/loupe/vec"
)

// Table returns a factor on discrete variables with the given numbers of
// states. values lists it with the last variable running fastest, and need not
// sum to anything. On one variable it is soft evidence.
func Table(values []float64, states ...int) Factor {
	return &table{&header{name: "table", ports: discretePorts(nil, states)}, slices.Clone(values)}
}

// EqualStates returns the constraint that two discrete variables are in the same state.
func EqualStates(states int) Factor {
	const most = 1 << 12
	if states < 1 || states > most {
		return invalid("equal", fmt.Errorf("it takes 1 to %d states, not %d", most, states))
	}
	values := make([]float64, states*states)
	for i := range states {
		values[i*states+i] = 1
	}
	return &conditionalTable{table{&header{name: "equal", ports: []Port{Discrete("left", states), Discrete("right", states)}}, values}}
}

func discretePorts(ports []Port, states []int) []Port {
	for i, k := range states {
		if k < 1 {
			k = -1 // zero would mean a real port
		}
		ports = append(ports, Discrete(inputName(i), k))
	}
	return ports
}

// rowTolerance is how far from 1 a row of probabilities may sum: enough for thirds written as 0.333.
const rowTolerance = 1.001e-3

// Categorical returns the distribution of a discrete variable, on port 0, given
// discrete ones with the listed numbers of states. probs has a row for each of
// their joint states, the last running fastest. A row must sum to 1 within
// 0.001, and is then normalised.
//
// With nothing given, probs may instead depend on inputs, which are then the
// other ports. If it is an input as it stands, the factor is conjugate to belief.Dirichlet.
func Categorical(probs expr.Expr, given ...int) Factor {
	const name = "categorical"
	inputs, err := expr.Inputs(probs)
	if err != nil {
		return invalid(name, err)
	}
	states := probs.Dim()
	for _, k := range given {
		if k < 1 || states%k != 0 {
			return invalid(name, fmt.Errorf("%d probabilities do not make a row for each joint state of %v", probs.Dim(), given))
		}
		states /= k
	}
	out := Discrete("out", states)
	if len(inputs) > 0 {
		if len(given) > 0 {
			return invalid(name, errors.New("probabilities that depend on variables cannot also be nested by others: use select"))
		}
		return fromExprs(name, &out, []expr.Expr{probs}, func(r *recipe) binder { return r.choice(probs) })
	}
	ports := discretePorts([]Port{out}, given)
	return fromExprs(name, &out, []expr.Expr{probs}, func(r *recipe) binder {
		r.ports = ports
		r.record(func() Formula { return rowsFormula(probs, ports) }, nil, nil)
		rows := r.constant(probs, 0)
		return func(values expr.Values) (Factor, error) {
			entries, err := byColumn(rows.at(values), states)
			return &conditionalTable{table{r.header, entries}}, err
		}
	})
}

// byColumn normalises rows of probabilities, and lists them with port 0 slowest.
func byColumn(probs []float64, states int) ([]float64, error) {
	rows := len(probs) / states
	values := make([]float64, len(probs))
	for i := range rows {
		row, sum := probs[i*states:(i+1)*states], 0.0
		for _, p := range row {
			sum += p
		}
		if err := nonNegative.check("probability", row); err != nil {
			return nil, err
		}
		if math.Abs(sum-1) > rowTolerance {
			return nil, fmt.Errorf("row %d of its probabilities sums to %.6g, not 1", i, sum)
		}
		for k, p := range row {
			values[k*rows+i] = p / sum
		}
	}
	return values, nil
}

type table struct {
	*header
	values []float64
}

func (t *table) Table() []float64 { return t.values }

// cell returns the joint state of point i on the ports, or −1 if it is none.
func cell(ports []Port, x [][]float64, i int) int {
	at := 0
	for p, port := range ports {
		k := int(x[p][i])
		if float64(k) != x[p][i] || k < 0 || k >= port.States {
			return -1
		}
		at = at*port.States + k
	}
	return at
}

func (t *table) LogDensity(dst []float64, x [][]float64) {
	for i := range dst {
		dst[i] = 0
		if at := cell(t.ports, x, i); at >= 0 {
			dst[i] = t.values[at]
		}
	}
	vec.Log(dst, dst)
}

type conditionalTable struct{ table }

func (t *conditionalTable) Draw(dst, given [][]float64, rng *vec.Rand) {
	states := t.ports[0].States
	rows := len(t.values) / states
	rng.Uniform(dst[0])
	for i, u := range dst[0] {
		if row := cell(t.ports[1:], given, i); row >= 0 {
			dst[0][i] = pick(u, states, func(k int) float64 { return t.values[k*rows+row] })
		} else {
			dst[0][i] = math.NaN()
		}
	}
}

// pick returns the state at which the running sum of probabilities passes u,
// and never one of probability zero.
func pick(u float64, states int, prob func(k int) float64) float64 {
	last := math.NaN()
	for k := 0; k < states && u >= 0; k++ {
		if p := prob(k); p > 0 {
			last, u = float64(k), u-p
		}
	}
	return last
}

// A choice is a categorical whose probabilities depend on inputs.
type choice struct {
	*header
	formula
	probs     *expr.Program
	dirichlet bool
}

func (r *recipe) choice(probs expr.Expr) binder {
	sum := expr.Sum(probs)
	valid := expr.Add(expr.Sum(nonNegative.guard(probs)), domain{low: 1 - rowTolerance, high: 1 + rowTolerance}.guard(sum))
	normalised := expr.Add(expr.Div(probs, sum), valid)
	options := make([]expr.Expr, probs.Dim())
	for k := range options {
		options[k] = expr.Index(normalised, k)
	}
	w := r.logDensity(expr.Log(expr.Select(r.out(), options...)))
	program, dirichlet := r.compile(normalised), r.isInput(probs)
	return func(values expr.Values) (Factor, error) {
		return &choice{r.header, w.at(values), program.Bind(values), dirichlet}, nil
	}
}

func (c *choice) Draw(dst, given [][]float64, rng *vec.Rand) {
	probs := belief.NewBlock(c.ports[0].States, len(dst[0]))
	c.probs.Eval(probs, given)
	rng.Uniform(dst[0])
	for i, u := range dst[0] {
		dst[0][i] = pick(u, len(probs), func(k int) float64 { return probs[k][i] })
	}
}

func (c *choice) Slice(port int, at []float64) belief.Belief {
	if !c.dirichlet || port != 1 {
		return nil
	}
	counts := make([]int, c.ports[0].States)
	counts[int(at[0])] = 1
	return orNil(belief.MultinomialLikelihood(counts))
}
