package nest

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/outer"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/par"
	"github.com/loupe/loupe/internal/points"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/internal/tape"
	"github.com/loupe/loupe/vec"
)

// A target is a nesting at one run's parameters. It implements outer.Target.
type target struct {
	*nesting
	in      *problem.Inputs
	numbers []float64 // by the nesting's params
	version int       // counts the changes to numbers
}

func newTarget(n *nesting, in *problem.Inputs) *target {
	t := &target{nesting: n, in: in}
	for _, p := range n.recorder.Params {
		t.numbers = append(t.numbers, in.Params.Of(p))
	}
	// The argument of a nonlinear function is mostly a pure number, of a size near 1.
	t.numbers = append(t.numbers, slices.Repeat([]float64{1, 0}, (len(n.params)-len(t.numbers))/2)...)
	return t
}

func (t *target) Dim() int  { return len(t.inputs) }
func (t *target) Cost() int { return t.logDensity().Size() }

// cachedRows is the most for which a wide machine stays in the cache.
const cachedRows = 1 << 13

// machine returns a machine of the width that suits p.
func (t *target) machine(p *tape.Program) *tape.Machine {
	if p.Rows() <= cachedRows {
		return p.Machine(tape.Wide, t.numbers)
	}
	return p.Machine(tape.Narrow, t.numbers)
}

// load gives a machine's first inputs up to its width of points. Spare lanes repeat the last.
func load(m *tape.Machine, points [][]float64) {
	width := m.Width()
	inputs := m.Inputs(len(points[0]))
	for lane := range width {
		for d, x := range points[min(lane, len(points)-1)] {
			inputs[d*width+lane] = x
		}
	}
}

func (t *target) Scorer() outer.Scorer {
	const fewDims = 2
	score := t.scorer()
	if t.Dim() > fewDims || t.Cost() <= outer.Costly {
		return score
	}
	// So few differences cost no more than the gradient's program, which would be slow to make.
	return func(logP []float64, grad, at [][]float64) {
		if grad == nil {
			score(logP, nil, at)
			return
		}
		centre, slopes := true, belief.NewBlock(t.Dim(), len(at))
		f := tape.Func{Results: 1, Eval: func(dst, x [][]float64) {
			score(dst[0], nil, points.Transpose(x))
			if centre { // it is asked about the points themselves first
				copy(logP, dst[0])
			}
			centre = false
		}}
		f.Difference(slopes, points.Transpose(at))
		for i, g := range points.Transpose(slopes) {
			copy(grad[i], g)
		}
	}
}

func (t *target) scorer() outer.Scorer {
	var machines [3]*tape.Machine // for many densities, for a few, and for gradients
	var versions [3]int
	return func(logP []float64, grad, points [][]float64) {
		k, result := 0, 0
		if grad != nil {
			k, result = 2, t.Dim()
		} else if len(points) <= tape.Narrow || t.logDensity().Rows() > cachedRows {
			k = 1
		}
		switch {
		case machines[k] == nil && k == 0:
			machines[k] = t.machine(t.logDensity())
		case machines[k] == nil && k == 1:
			machines[k] = t.logDensity().Machine(tape.Narrow, t.numbers)
		case machines[k] == nil:
			machines[k] = t.gradient().Machine(tape.Narrow, t.numbers)
		case versions[k] != t.version:
			machines[k].Set(t.numbers)
		}
		m := machines[k]
		versions[k] = t.version
		for lo := 0; lo < len(points); lo += m.Width() {
			load(m, points[lo:])
			m.Run()
			n := copy(logP[lo:], m.Out(result))
			for lane := 0; grad != nil && lane < n; lane++ {
				m.Gather(grad[lo+lane], lane)
			}
		}
	}
}

// evaluate returns p's outputs at the points, by output. Its further inputs are
// standard normal and then uniform noise, which rng seeds if there are any.
func (t *target) evaluate(p *tape.Program, points [][]float64, rng *vec.Rand) [][]float64 {
	const piece = 256
	out, machines := belief.NewBlock(p.Outputs(), len(points)), make([]*tape.Machine, par.Workers())
	var seed uint64
	if rng != nil {
		seed = rng.Uint64()
	}
	par.For((len(points)+piece-1)/piece, func(worker, b int) {
		if machines[worker] == nil {
			machines[worker] = t.machine(p)
		}
		m, noise := machines[worker], vec.NewRand(seed, uint64(b))
		for lo := b * piece; lo < min(len(points), (b+1)*piece); lo += m.Width() {
			load(m, points[lo:])
			if rng != nil {
				t.loadNoise(m, noise)
			}
			m.Run()
			for k, row := range out {
				copy(row[lo:], m.Out(k))
			}
		}
	})
	return out
}

func (t *target) noisyInputs() []node { return slices.Concat(t.inputs, t.normals, t.uniforms) }

func (t *target) loadNoise(m *tape.Machine, rng *vec.Rand) {
	noise := m.Inputs(len(t.inputs) + len(t.normals) + len(t.uniforms))[len(t.inputs)*m.Width():]
	rng.Normal(noise[:len(t.normals)*m.Width()])
	rng.Uniform(noise[len(t.normals)*m.Width():])
}

func (t *target) Report(points [][]float64) [][]float64 { return t.evaluate(t.report(), points, nil) }

// Draw takes each variable that the coordinates need from its own distribution,
// and one that has none from N(0, 1). A count of failures leaves NaN.
func (t *target) Draw(dst [][]float64, rng *vec.Rand) {
	start, n := t.start(), len(dst)
	wanted, rows := make([]bool, len(t.Vars)), make([][]float64, len(t.leaves))
	for _, leaf := range t.startLeaves {
		wanted[t.position(t.variableOf(leaf))] = true
	}
	normal := func() []float64 {
		row := make([]float64, n)
		rng.Normal(row)
		return row
	}
	block := func(v int32) [][]float64 {
		if t.Observed[v] {
			reading := belief.NewBlock(t.joint.Dim(v), n)
			for d, row := range reading {
				vec.Fill(row, t.readings[int(t.Offset[v])+d])
			}
			return reading
		}
		own := elements(t.joint, rows, t.position(v))
		for d := range own {
			if own[d] == nil {
				own[d] = normal()
			}
		}
		return own
	}
	for _, i := range t.ancestralOrder(wanted) {
		var given [][]float64
		for _, v := range t.parents(i) {
			given = append(given, block(v)...)
		}
		if own := block(t.Vars[i]); t.owner[i] != none {
			t.in.Factors[t.Kind[t.owner[i]]].(factor.Conditional).Draw(own, given, rng)
		}
	}
	values := belief.NewBlock(n, len(t.startLeaves))
	for k, leaf := range t.startLeaves {
		row := normal()
		if element := int(leaf - t.leaves[0]); element < len(rows) {
			row = rows[element]
		}
		for i, x := range row {
			values[i][k] = x
		}
	}
	t.place(dst, t.evaluate(start, values, nil))
}

// place sets points to the inputs at the given coordinates, which are by coordinate.
func (t *target) place(points, coordinates [][]float64) {
	scatter := func(rows [][]float64) {
		for d, row := range rows {
			for i, x := range row {
				points[i][d] = x
			}
		}
	}
	scatter(coordinates)
	if len(t.sites) > 0 {
		scatter(t.evaluate(t.whiten(), points, nil))
	}
}

// Tune fits each site to its projection η and the slope g in it over the cloud.
// The precision is √(var g / var η), which is exact for a Gaussian term and never
// negative. The centre makes the site's mean slope that of the terms.
func (t *target) Tune(cloud, others [][]float64) bool {
	const weakest = 1e-6 // precision, relative to that of the projection
	if len(t.sites) == 0 || len(cloud) == 0 {
		return len(t.sites) > 0
	}
	all := slices.Concat(cloud, others)
	rows := t.evaluate(t.probe(), all, nil)
	numbers, w := t.numbers[len(t.numbers)-2*len(t.sites):], slices.Repeat([]float64{1 / float64(len(cloud))}, len(cloud))
	for k := range t.sites {
		eta, slope := rows[t.Dim()+k], rows[t.Dim()+len(t.sites)+k]
		mean, cov := points.Moments([][]float64{eta[:len(cloud)], slope[:len(cloud)]}, w)
		precision := max(math.Sqrt(cov[3]/cov[0]), weakest/cov[0])
		if centre := mean[0] + mean[1]/precision; special.Finite(precision) && special.Finite(centre) {
			numbers[2*k], numbers[2*k+1] = precision, centre
		}
	}
	t.version++
	t.place(all, rows[:t.Dim()])
	return true
}
