package nn

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/loupe/loupe/vec"
)

// MaxWeights bounds the size of a network.
const MaxWeights = 1 << 24

// Units says what the hidden layers do to their affine outputs.
type Units int

const (
	// Smooth units are close to z·σ(z).
	Smooth Units = iota
	// Rectified units are max(z, 0).
	Rectified
	// SquaresFirst has z²/2 in the first layer, and smooth units after it. The
	// squares span the inputs' products, from which distances and scatter are
	// made, and which other units learn only slowly and roughly.
	SquaresFirst
)

// A Shape is the architecture of a network.
type Shape struct {
	Inputs int
	Hidden []int // the widths of the hidden layers
	Units  Units
	// A separable network has Split > 0: the first Split inputs are θ, and
	// f(θ) and g(x) have Rank coordinates each.
	Split, Rank int
}

// Check returns an error unless s describes a network of at most MaxWeights weights.
func (s Shape) Check() error {
	if len(s.Hidden) == 0 {
		return errors.New("a network needs a hidden layer")
	}
	if s.Units < Smooth || s.Units > SquaresFirst {
		return fmt.Errorf("unknown units %d", s.Units)
	}
	if s.Split < 0 || s.Split >= s.Inputs || s.Rank < 0 || (s.Split > 0) != (s.Rank > 0) {
		return fmt.Errorf("%d inputs cannot be split at %d with rank %d", s.Inputs, s.Split, s.Rank)
	}
	weights, in := 0.0, s.Inputs
	for _, out := range slices.Concat(s.Hidden, []int{max(s.Rank, 1)}) {
		if out < 1 {
			return fmt.Errorf("a layer has width %d", out)
		}
		weights += (float64(in) + lanes) * (float64(out) + lanes)
		in = out
	}
	if weights > MaxWeights {
		return fmt.Errorf("layers %v on %d inputs have over %d weights", s.Hidden, s.Inputs, MaxWeights)
	}
	return nil
}

// A layer locates an affine map in a network's parameters: an in×out matrix,
// then a row of biases.
type layer struct {
	fanIn, fanOut int // the sizes asked for
	in, out       int // the sizes stored
	at            int
}

func (l layer) weights(params []float32) []float32 { return params[l.at:][:l.in*l.out] }
func (l layer) biases(params []float32) []float32  { return params[l.at+l.in*l.out:][:l.out] }

// A tower is a perceptron on the inputs from first on. Its last layer is linear.
type tower struct {
	first  int
	layers []layer
}

// A Net is a network and its weights. Scoring is safe for concurrent use.
type Net struct {
	Shape
	towers []tower
	params []float32
	passes *sync.Pool // of *pass, for scoring
	// reverse is for [Net.Gradient].
	reverse func() *reverse
}

// zero returns a network whose weights are all zero.
func zero(s Shape) *Net {
	n := &Net{Shape: s}
	size := 0
	addTower := func(first, inputs int, last layer) {
		t := tower{first: first}
		l := layer{fanOut: inputs, out: inputs}
		add := func(fanOut, out int) {
			l = layer{fanIn: l.fanOut, in: l.out, fanOut: fanOut, out: out, at: size}
			t.layers = append(t.layers, l)
			size += padded((l.in + 1) * l.out)
		}
		for _, width := range s.Hidden {
			add(width, padded(width))
		}
		add(last.fanOut, last.out)
		n.towers = append(n.towers, t)
	}
	if s.Split == 0 {
		addTower(0, s.Inputs, layer{fanOut: 1, out: 1})
	} else {
		embedding := layer{fanOut: s.Rank, out: padded(s.Rank)}
		addTower(0, s.Split, embedding)
		addTower(s.Split, s.Inputs-s.Split, embedding)
	}
	n.params = make([]float32, size)
	n.passes = &sync.Pool{New: func() any { return newPass(n, scoreRows, false) }}
	n.reverse = sync.OnceValue(n.newReverse)
	return n
}

// New returns a network with random weights, scaled for inputs of unit
// variance. s must pass [Shape.Check].
func New(s Shape, rng *vec.Rand) *Net {
	n := zero(s)
	for _, t := range n.towers {
		for _, l := range t.layers {
			bound := math.Sqrt(3 / float64(l.fanIn))
			for row := range n.rows(l) {
				for j := range row {
					row[j] = float32(bound * (2*rng.Float64() - 1))
				}
			}
		}
		for _, l := range t.layers[1:] {
			clear(l.biases(n.params))
		}
		// A square needs an offset to pass on its input's sign.
		if first := t.layers[0]; s.Units == SquaresFirst {
			for j := range first.fanOut {
				first.biases(n.params)[j] = float32(2*rng.Float64() - 1)
			}
		}
	}
	return n
}

// rows yields the rows of l's matrix and then its biases, without padding.
func (n *Net) rows(l layer) func(yield func([]float32) bool) {
	return func(yield func([]float32) bool) {
		for i := range l.fanIn {
			if !yield(l.weights(n.params)[i*l.out:][:l.fanOut]) {
				return
			}
		}
		yield(l.biases(n.params)[:l.fanOut])
	}
}

// unpadded lists every row of parameters, tower by tower and layer by layer.
func (n *Net) unpadded() [][]float32 {
	var rows [][]float32
	for _, t := range n.towers {
		for _, l := range t.layers {
			rows = slices.AppendSeq(rows, n.rows(l))
		}
	}
	return rows
}

// Weights returns a copy of the parameters: for each layer in turn, its
// row-major inputs×outputs matrix and then its biases.
func (n *Net) Weights() []float32 { return slices.Concat(n.unpadded()...) }

// FromWeights is the inverse of [Net.Weights].
func FromWeights(s Shape, weights []float32) (*Net, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	n := zero(s)
	if want := len(n.Weights()); len(weights) != want {
		return nil, fmt.Errorf("a network has %d weights where its layers need %d", len(weights), want)
	}
	for _, row := range n.unpadded() {
		weights = weights[copy(row, weights):]
	}
	return n, nil
}

// Clone returns a copy that later training does not change.
func (n *Net) Clone() *Net {
	c := zero(n.Shape)
	copy(c.params, n.params)
	return c
}

// Size returns the number of parameters, which is also the number of
// multiplications in scoring a row.
func (n *Net) Size() int { return len(n.params) }

// Score sets dst[i] to the output for row i of the row-major matrix x, on the
// calling goroutine. A row's score does not depend on the other rows.
func (n *Net) Score(dst, x []float32) {
	p := n.passes.Get().(*pass)
	defer n.passes.Put(p)
	for lo := 0; lo < len(dst); lo += scoreRows {
		hi := min(lo+scoreRows, len(dst))
		p.score(dst[lo:hi], x[lo*n.Inputs:hi*n.Inputs])
	}
}
