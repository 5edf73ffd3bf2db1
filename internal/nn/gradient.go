package nn

import "sync"

// A reverse holds what it takes to differentiate a network by its inputs.
type reverse struct {
	transposed []float32   // see transposeWeights
	first      [][]float32 // by tower: its first layer's weights, transposed and padded
	passes     sync.Pool   // of *reversePass
}

type reversePass struct {
	*pass
	slopes []float32 // by one tower's inputs, padded
}

func (n *Net) newReverse() *reverse {
	r := &reverse{transposed: make([]float32, n.Size())}
	n.transposeWeights(r.transposed)
	for _, t := range n.towers {
		l := t.layers[0]
		weights := make([]float32, l.out*padded(l.in))
		for at, w := range l.weights(n.params) {
			weights[at%l.out*padded(l.in)+at/l.out] = w
		}
		r.first = append(r.first, weights)
	}
	r.passes.New = func() any {
		return &reversePass{newPass(n, scoreRows, true), make([]float32, scoreRows*padded(n.Inputs))}
	}
	return r
}

// Gradient is [Net.Score], and also sets each row of grad, which is laid out like
// x, to the gradient of that row's score. The network's training must be over.
func (n *Net) Gradient(dst, grad, x []float32) {
	r := n.reverse()
	p := r.passes.Get().(*reversePass)
	defer r.passes.Put(p)
	for lo := 0; lo < len(dst); lo += scoreRows {
		hi := min(lo+scoreRows, len(dst))
		p.seed(dst[lo:hi], x[lo*n.Inputs:hi*n.Inputs])
		for t := range n.towers {
			p.pullBack(grad[lo*n.Inputs:hi*n.Inputs], t, r)
		}
	}
}

// seed scores the rows of x, and sets the last layers' deltas to the score's derivatives.
func (p *reversePass) seed(dst, x []float32) {
	f := p.forward(0, x, len(dst))
	if p.net.Split == 0 {
		copy(dst, f)
		for i := range dst {
			p.top(0).delta[i] = 1
		}
		return
	}
	g, rank := p.forward(1, x, len(dst)), padded(p.net.Rank)
	dots(dst, f, g, rank, rank, 0)
	copy(p.top(0).delta, g)
	copy(p.top(1).delta, f)
}

// pullBack sets tower t's columns of grad from the deltas of its last layer.
func (p *reversePass) pullBack(grad []float32, t int, r *reverse) {
	tower, inputs := p.net.towers[t], p.net.Inputs
	rows := len(grad) / inputs
	for i := len(tower.layers) - 1; i > 0; i-- {
		p.descend(t, i, rows, r.transposed)
	}
	l := tower.layers[0]
	width := padded(l.in)
	multiply(&product{c: p.slopes, a: matrix{p.trace[t][0].delta, l.out, 1}, b: r.first[t], m: rows, k: l.out, n: width})
	for i := range rows {
		copy(grad[i*inputs+tower.first:], p.slopes[i*width:][:l.in])
	}
}
