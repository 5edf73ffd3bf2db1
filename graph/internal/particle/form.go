package particle

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/smc"
	"github.com/loupe/loupe/internal/special"
	"github.com/loupe/loupe/vec"
)

// A way is how a variable follows from its coordinates.
type way uint8

const (
	byNoise way = iota // they are its owner's noise
	byValue            // they are its value on a chart, and its owner has a density
	byDraw             // they are its value, and its owner can only draw
	free               // they are its value on a chart, and have no reference
	summed             // it has none: it is a discrete local
)

// A form is one choice of coordinates for a net, which makes it a target.
type form struct {
	*net
	places   []place // by variable
	coords   int
	columns  int     // of values
	weighers []int32 // the nodes that make up the likelihood

	inner                    []local
	outerVars, outerWeighers []int32 // what belongs to no local, in order
}

type place struct {
	way           way
	coord, coords int
	column        int
	charts        []chart
}

// newForm lays out coordinates. A centred form moves values in place of noise,
// and starts a constrained variable inside its constraint in place of drawing it
// from an owner that may never get there.
func newForm(n *net, centred bool) *form {
	f := &form{net: n, places: make([]place, len(n.vars))}
	for i := range n.nodes {
		if !n.nodes[i].owns {
			f.weighers = append(f.weighers, int32(i))
		}
	}
	for i := range n.vars {
		v := &n.vars[i]
		p := n.place(v, centred)
		if p.way == free && v.owner != none {
			f.weighers = append(f.weighers, v.owner)
		}
		f.places[i] = p
	}
	f.adopt(f.locals())
	for _, l := range f.inner {
		f.places[l.variable] = place{way: summed}
	}
	for i := range f.places {
		p := &f.places[i]
		p.coord, p.column = f.coords, f.columns
		f.coords, f.columns = f.coords+p.coords, f.columns+int(n.vars[i].dim)
	}
	return f
}

func (n *net) place(v *variable, centred bool) place {
	allowed := chartsOf(v.low, v.high, v.dim, v.integer)
	if v.owner == none {
		return place{way: free, coords: int(v.dim), charts: allowed}
	}
	owner := &n.nodes[v.owner]
	var low, high []float64
	if b, ok := owner.Factor.(factor.Bounded); ok {
		low, high = b.Bounds()
	} else if v.states > 0 {
		low, high = []float64{0}, []float64{float64(v.states - 1)}
	}
	own := chartsOf(low, high, v.dim, v.integer)
	switch {
	case centred && owner.density != nil && !slices.Equal(own, allowed):
		return place{way: free, coords: int(v.dim), charts: allowed}
	case owner.generative != nil && (owner.density == nil || !centred):
		return place{way: byNoise, coords: owner.generative.NoiseDim()}
	case owner.density != nil:
		return place{way: byValue, coords: int(v.dim), charts: own}
	}
	return place{way: byDraw, coords: int(v.dim)}
}

// differs reports whether g is more than a linear change of f's coordinates,
// which the moves would not notice.
func (f *form) differs(g *form) bool {
	for v, p := range f.places {
		if p.way == g.places[v].way {
			continue
		}
		if _, linear := f.nodes[f.vars[v].owner].Factor.(factor.Linear); !linear || g.places[v].way == free || len(f.parents(int32(v))) > 0 {
			return true
		}
	}
	return false
}

// target returns the form as something to sample. A net with no randomness at
// all is given one idle coordinate.
func (f *form) target(values []float64) smc.Target {
	t := smc.Target{Dim: max(f.coords, 1), NewModel: func() smc.Model { return f.newModel(values) }}
	t.Fitted = f.hasEstimates()
	for _, p := range f.places {
		t.Fixed = t.Fixed || p.way == byDraw
		for d := 0; p.way == free && d < p.coords; d++ {
			below, above := p.charts[d].bounds()
			t.Flat = append(t.Flat, smc.Flat{Coord: p.coord + d, Log: below || above})
		}
	}
	return t
}

// varAt returns the variable that a coordinate belongs to.
func (f *form) varAt(coord int) int32 {
	return int32(slices.IndexFunc(f.places, func(p place) bool { return coord < p.coord+p.coords }))
}

// of returns variable v's rows of a block of values.
func (f *form) of(x [][]float64, v int32) [][]float64 {
	return x[f.places[v].column:][:f.vars[v].dim]
}

// A model evaluates a form for one goroutine.
type model struct {
	frame
	form             *form
	x                [][]float64 // the block's values
	store, work, fit smc.Scratch
}

func (f *form) newModel(values []float64) *model {
	m := &model{net: f.net, values: values, form: f}
	m.rows = func(dst [][]float64, v int32) [][]float64 { return append(dst, f.of(m.x, v)...) }
	return m
}

// Draw implements smc.Model.
func (m *model) Draw(u [][]float64, rng *vec.Rand) error {
	n := len(u[0])
	m.x = m.store.Block(m.form.columns, n)
	if m.form.coords == 0 {
		rng.Normal(u[0])
	}
	logQ := make([]float64, n)
	for _, v := range m.order {
		p, owner := &m.form.places[v], m.vars[v].owner
		coords := u[p.coord:][:p.coords]
		switch p.way {
		case byNoise:
			for _, row := range coords {
				rng.Normal(row)
			}
		case byValue, summed:
			out, given := m.split(owner, n)
			m.nodes[owner].conditional.Draw(out, given, rng)
			m.terms.Vet(out, int(owner))
			for d, c := range p.charts {
				c.coordinate(coords[d], out[d], rng)
			}
		case byDraw:
			_, given := m.split(owner, n)
			m.nodes[owner].conditional.Draw(coords, given, rng)
			m.terms.Vet(coords, int(owner))
		case free:
		}
		m.expand(logQ, u, v)
	}
	if !m.terms.Faulty() {
		return nil
	}
	// Only the other factors can say whether a draw that failed matters.
	for _, i := range m.form.weighers {
		m.weigh(logQ, i, none)
	}
	return m.close(logQ)
}

// expand computes variable v from the coordinates u, and adds to logQ what its
// coordinates contribute, short of its owner's density.
func (m *model) expand(logQ []float64, u [][]float64, v int32) {
	p, owner := &m.form.places[v], m.vars[v].owner
	coords, term := u[p.coord:][:p.coords], m.work.Block(1, len(logQ))[0]
	switch p.way {
	case byNoise:
		m.generate(v, coords, len(logQ))
		for _, z := range coords {
			addStandardNormal(logQ, z, term)
		}
	case byValue, free:
		for d, x := range m.form.of(m.x, v) {
			p.charts[d].value(x, term, coords[d])
			m.terms.Add(logQ, term, int(owner))
		}
	case byDraw:
		for d, x := range m.form.of(m.x, v) {
			copy(x, coords[d])
		}
	case summed:
	}
}

// generate computes n values of v from its owner's noise.
func (m *model) generate(v int32, noise [][]float64, n int) {
	owner := m.vars[v].owner
	out, given := m.split(owner, n)
	m.nodes[owner].generative.Push(out, given, noise)
	m.terms.Vet(out, int(owner))
}

func addStandardNormal(sum, z, work []float64) {
	vec.Mul(work, z, z)
	vec.Affine(work, -0.5, work, -special.LogSqrt2Pi)
	vec.Add(sum, sum, work)
}

// Score implements smc.Model.
func (m *model) Score(logQ, logL []float64, u [][]float64) error {
	m.x = m.store.Block(m.form.columns, len(logQ))
	if m.form.coords == 0 {
		addStandardNormal(logQ, u[0], m.work.Block(1, len(logQ))[0])
	}
	for _, v := range m.form.outerVars {
		switch m.form.places[v].way {
		case free:
			// The slope of its chart is part of the target, not of a reference.
			m.expand(logL, u, v)
		case byValue:
			m.expand(logQ, u, v)
			m.weigh(logQ, m.vars[v].owner, none)
		case byNoise, byDraw, summed:
			m.expand(logQ, u, v)
		}
	}
	for _, i := range m.form.outerWeighers {
		m.weigh(logL, i, none)
	}
	return m.sumLocals(logQ, logL, nil)
}

// sumLocals closes the outer variables' block, and then sums out each local.
func (m *model) sumLocals(logQ, logL []float64, rng *vec.Rand) error {
	err := m.close(logQ, logL)
	for i := 0; i < len(m.form.inner) && err == nil; i++ {
		err = m.sum(logQ, logL, &m.form.inner[i], rng)
	}
	return err
}

// valuesAt fills the block x with the values at the coordinates u, and with
// draws of what was summed out.
func (m *model) valuesAt(x, u [][]float64, rng *vec.Rand) {
	m.x = x
	ignored := slices.Repeat([]float64{math.Inf(-1)}, len(u[0]))
	for _, v := range m.form.outerVars {
		m.expand(ignored, u, v)
	}
	_ = m.sumLocals(ignored, ignored, rng) // every fault is forgiven at -Inf
}

// trial returns a model that holds n draws of the owners, faulty or not.
func (f *form) trial(in *problem.Inputs) (m *model, n int) {
	m, u := f.newModel(in.Values), belief.NewBlock(max(f.coords, 1), smc.BlockSize)
	rng := vec.NewRand(in.Seed, 0)
	for _, row := range u {
		rng.Normal(row)
	}
	_ = m.Draw(u, rng)
	return m, smc.BlockSize
}
