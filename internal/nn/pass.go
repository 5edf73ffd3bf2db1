package nn

import "slices"

// scoreRows is how many rows are scored at a time: few enough that a layer's
// inputs and outputs stay in the first-level cache beside its weights.
const scoreRows = 32

// A pass holds what a few rows leave behind on their way through a network.
type pass struct {
	net   *Net
	trace [][]trace // by tower and layer
}

// A trace is one layer's part of a pass. Each matrix has a row for each point.
type trace struct {
	value []float32
	slope []float32 // of the activation; for rectified units, the values again
	delta []float32 // the loss's derivative by the layer's affine output
}

func newPass(n *Net, rows int, training bool) *pass {
	p := &pass{net: n, trace: make([][]trace, len(n.towers))}
	for t, tower := range n.towers {
		for _, l := range tower.layers {
			tr := trace{value: make([]float32, rows*l.out)}
			if training {
				tr.slope, tr.delta = tr.value, make([]float32, rows*l.out)
				if n.Units != Rectified {
					tr.slope = make([]float32, rows*l.out)
				}
			}
			p.trace[t] = append(p.trace[t], tr)
		}
	}
	return p
}

// top returns the trace of tower t's last layer.
func (p *pass) top(t int) trace { return p.trace[t][len(p.trace[t])-1] }

// input returns what layer i of tower t reads.
func (p *pass) input(t, i int, x []float32) matrix {
	tower := p.net.towers[t]
	if i == 0 {
		return matrix{x[tower.first:], p.net.Inputs, 1}
	}
	return matrix{p.trace[t][i-1].value, tower.layers[i].in, 1}
}

// activation returns the finish of layer i.
func (s Shape) activation(i int, training bool) finish {
	switch squares := s.Units == SquaresFirst && i == 0; {
	case i == len(s.Hidden):
		return plain
	case s.Units == Rectified:
		return rectify
	case squares && training:
		return squareWithSlope
	case squares:
		return square
	case training:
		return smoothWithSlope
	}
	return smooth
}

// forward runs tower t on the first rows of x, and returns its outputs.
func (p *pass) forward(t int, x []float32, rows int) []float32 {
	n := p.net
	for i, l := range n.towers[t].layers {
		tr, in := p.trace[t][i], p.input(t, i, x)
		w, b := l.weights(n.params), l.biases(n.params)
		if l.out == 1 {
			dots(tr.value[:rows], in.data, w, l.in, 0, b[0])
			continue
		}
		finish := n.activation(i, tr.slope != nil)
		multiply(&product{c: tr.value, start: b, a: in, b: w, aux: tr.slope, m: rows, k: l.in, n: l.out, finish: finish})
	}
	return p.top(t).value
}

// backward sets tower t's part of grad from the deltas of its last layer.
// transposed holds the weights of the layers after the first, transposed.
func (p *pass) backward(t int, x []float32, rows int, transposed, grad []float32) {
	n := p.net
	for i, l := range slices.Backward(n.towers[t].layers) {
		delta, in := p.trace[t][i].delta, p.input(t, i, x)
		if l.out == 1 {
			// A single column is too narrow for vectors, so form its transpose.
			multiply(&product{c: l.weights(grad), a: matrix{delta, 0, 1}, b: in.data, m: 1, k: rows, n: l.in})
			l.biases(grad)[0] = sum(delta[:rows])
		} else {
			multiply(&product{c: l.weights(grad), a: in.transpose(), b: delta, m: l.in, k: rows, n: l.out})
			multiply(&product{c: l.biases(grad), a: ones, b: delta, m: 1, k: rows, n: l.out})
		}
		if i > 0 {
			p.descend(t, i, rows, transposed)
		}
	}
}

// descend sets the deltas of the layer below layer i of tower t.
func (p *pass) descend(t, i, rows int, transposed []float32) {
	l, below, finish := p.net.towers[t].layers[i], p.trace[t][i-1], timesAux
	if p.net.Units == Rectified {
		finish = wherePositive
	}
	multiply(&product{
		c: below.delta, a: matrix{p.trace[t][i].delta, l.out, 1}, b: l.weights(transposed), aux: below.slope,
		m: rows, k: l.out, n: l.in, finish: finish,
	})
}

// score sets dst to the network's output for the rows of x.
func (p *pass) score(dst, x []float32) {
	n := p.net
	f := p.forward(0, x, len(dst))
	if n.Split == 0 {
		copy(dst, f)
		return
	}
	// In inference x is an observation, so one g(x) serves every θ.
	rank := padded(n.Rank)
	rows, stride := 1, 0
	for i := n.Inputs; i < len(x); i += n.Inputs {
		if !slices.Equal(x[i+n.Split:i+n.Inputs], x[n.Split:n.Inputs]) {
			rows, stride = len(dst), rank
			break
		}
	}
	dots(dst, f, p.forward(1, x, rows), rank, stride, 0)
}

func sum(x []float32) (total float32) {
	for _, v := range x {
		total += v
	}
	return total
}
