package ep

import (
	"math"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/site"
	"github.com/loupe/loupe/internal/dense"
	"github.com/loupe/loupe/internal/sqrtinfo"
	"github.com/loupe/loupe/vec"
)

// A firstPass finds starting stand-ins as a filter would. It keeps a belief on each
// variable, absorbs a unit as soon as all its variables have one, and only then
// lets a conditional give one to its child. So a transition is linearised about a
// belief that has seen the readings so far, and never about the prior.
type firstPass struct {
	*run
	w       *worker
	known   []moments // by variable; nil until it has a belief
	touches [][]int32 // by variable: its units
	waiting []int32   // by unit: its variables with no belief; −1 once it is absorbed
	// Units with none waiting; those that wait for their child; those that wait for one other.
	ready, parents, nearly []int32
	guessed                bool // some belief came from nowhere
	// scatter, if not nil, moves each first belief that a variable gets at random.
	scatter *vec.Rand

	own     sqrtinfo.Rows
	columns []int32
}

// needsFirstPass reports whether stand-ins of 1 are a poor place to start.
func (m *model) needsFirstPass() bool {
	return len(m.transitions) > 0 || slices.ContainsFunc(m.sites, func(s placed) bool { return s.Dim() > 1 })
}

func (r *run) firstPass(scatter *vec.Rand) error {
	p := firstPass{run: r, scatter: scatter, w: r.workers[0], known: make([]moments, r.NumVars()), touches: make([][]int32, r.NumVars()), waiting: make([]int32, len(r.units))}
	clear(r.state)
	for _, u := range r.Nodes {
		p.w.columns, p.w.free = distinctColumns(p.w.columns, p.w.free, r.Graph, r.Scope(u))
		for _, v := range p.w.free {
			p.touches[v] = append(p.touches[v], u)
		}
		p.waiting[u] = int32(len(p.w.free))
		p.enqueue(u)
	}
	for rest := r.Vars; ; {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		u, ok := p.next()
		for !ok && len(rest) > 0 && p.known[rest[0]] != nil {
			rest = rest[1:]
		}
		switch {
		case ok:
			if err := p.absorb(u); err != nil {
				return err
			}
		case len(rest) > 0:
			p.guess(rest[0])
		default:
			if p.guessed {
				r.assumeBeliefs()
			}
			return nil
		}
	}
}

func (p *firstPass) enqueue(u int32) {
	switch {
	case p.waiting[u] == 0:
		p.ready = append(p.ready, u)
	case p.waiting[u] != 1:
	case p.parentNode(u) >= 0:
		p.parents = append(p.parents, u)
	case p.units[u].isLinear():
		p.nearly = append(p.nearly, u)
	}
}

// parentNode returns a node of unit u whose child has no belief, or −1.
func (p *firstPass) parentNode(u int32) int32 {
	unit := &p.units[u]
	isParent := func(n int32) bool {
		child, ok := p.whole.Child(n)
		return ok && !p.whole.Observed[child] && p.known[rank(p.vars, child)] == nil
	}
	if isParent(unit.node) {
		return unit.node
	}
	for _, s := range p.sites[unit.first:unit.end] {
		if isParent(s.node) {
			return s.node
		}
	}
	return -1
}

func (p *firstPass) next() (u int32, ok bool) {
	for _, queue := range []*[]int32{&p.ready, &p.parents, &p.nearly} {
		for len(*queue) > 0 {
			if u, *queue = (*queue)[0], (*queue)[1:]; p.waiting[u] >= 0 {
				return u, true
			}
		}
	}
	return 0, false
}

func (p *firstPass) set(v int32, x moments) {
	fresh := p.known[v] == nil
	p.known[v] = append(p.known[v][:0], x...)
	if fresh && p.scatter != nil {
		p.disperse(v)
	}
	for i := 0; fresh && i < len(p.touches[v]); i++ {
		if u := p.touches[v][i]; p.waiting[u] > 0 {
			p.waiting[u]--
			p.enqueue(u)
		}
	}
}

// disperse narrows v's belief about a draw from it, so that the pass commits to a region.
func (p *firstPass) disperse(v int32) {
	const narrowing = 1.0 / 16 // of the covariance
	mean, cov := p.known[v].split(p.Dim(v))
	z := make([]float64, len(mean))
	p.scatter.Normal(z)
	for d := range mean {
		mean[d] += z[d] * math.Sqrt(max(cov[d*len(mean)+d], 0))
	}
	vec.Affine(cov, narrowing, cov, 0)
	p.reflect(v, mean)
}

// reflect mirrors a point of v in each wall that it is beyond. Left there, it would
// end up pressed against the wall, where a scale is nearly zero.
func (p *firstPass) reflect(v int32, x []float64) {
	coordinates := p.coordinatesOf(nil, []int32{v})
	for _, u := range p.touches[v] {
		for i := p.units[u].first; i < p.units[u].end && len(p.Scope(u)) == 1; i++ {
			if c, low, high, ok := p.wall(i, coordinates); ok {
				d := c - coordinates[0]
				x[d] = max(x[d], 2*low-x[d])
				x[d] = min(x[d], 2*high-x[d])
			}
		}
	}
}

// guess gives a variable with no prior a standard normal belief.
func (p *firstPass) guess(v int32) {
	p.guessed = true
	p.set(v, append(make(moments, p.Dim(v)), dense.Identity(p.Dim(v))...))
}

// independent returns the variables' beliefs side by side. One with none has zeros.
func (p *firstPass) independent(vars []int32) moments {
	n, at := width(p.Graph, vars), 0
	x := moments(dense.Zeros(p.w.local, n+n*n))
	for _, v := range vars {
		d := p.Dim(v)
		if own := p.known[v]; own != nil {
			copy(x[at:], own[:d])
			for i := range d {
				copy(x[n+(at+i)*n+at:], own[d+i*d:][:d])
			}
		}
		at += d
	}
	p.w.local = x
	return x
}

// keep sets the variables' beliefs from their joint moments.
func (p *firstPass) keep(vars []int32, x moments) {
	n, at := width(p.Graph, vars), 0
	for _, v := range vars {
		p.w.columns = p.w.columns[:0]
		for range p.Dim(v) {
			p.w.columns, at = append(p.w.columns, at), at+1
		}
		p.w.picked = x.pick(p.w.picked[:0], n, p.w.columns, nil)
		p.set(v, p.w.picked)
	}
}

func (p *firstPass) absorb(u int32) error {
	unit, w := &p.units[u], p.w
	if unit.isGroup() {
		p.absorbSites(u)
		return nil
	}
	if unit.transition >= 0 {
		t := &p.transitions[unit.transition]
		w.columns, w.free = distinctColumns(w.columns, w.free, p.Graph, p.Scope(u))
		w.point = p.Point(w.point[:0], u, p.in.Values)
		from := t.Ports()[0].Dim
		p.independent(w.free).pick(p.state[t.state:t.state], width(p.Graph, w.free), w.columns[from:], w.point[from:])
		if err := p.linearise(w, unit.transition); err != nil {
			return err
		}
	}
	if err := p.bind(w, u); err != nil {
		return err
	}
	g, n, at := &w.gaussian, w.rows.N, 0
	g.Reset(n)
	p.columns = span(p.columns, n)
	for _, v := range w.free {
		d := p.Dim(v)
		if own := p.known[v]; own != nil && p.own.Whiten(d, dense.Identity(d), own[:d], own[d:]) == nil {
			g.AddRows(&p.own, p.columns[at:at+d])
		}
		at += d
	}
	w.rows.addTo(g, p.columns)
	w.local = dense.Zeros(w.local, n+n*n)
	// A unit that cannot settle its last variable comes up again when something else has.
	if _, err := w.integral.Of(w.local[:n], w.local[n:], g); err == nil {
		p.waiting[u] = -1
		p.keep(w.free, w.local)
	}
	return nil
}

func (p *firstPass) absorbSites(u int32) {
	unit, w, vars := &p.units[u], p.w, p.Scope(u)
	parent := p.parentNode(u)
	p.waiting[u] = -1
	if parent >= 0 {
		p.drawChild(parent)
	}
	x := p.independent(vars)
	mean, cov := x.split(int(unit.dim))
	p.observe(w, u, x)
	for i := unit.first; i < unit.end; i++ {
		if p.sites[i].node == parent {
			p.assumeBelief(i)
		} else if w.Absorb(p.functions[i], p.bases[i], mean, cov).Status == site.Fitted {
			from, to := w.StandIn(p.functions[i]), p.standIn(i, p.state)
			copy(to.Centre, from.Centre)
			copy(to.Shift, from.Shift)
			copy(to.Precision, from.Precision)
		}
	}
	p.observe(w, u, x)
	p.keep(vars, x)
}

// drawChild gives the child of the whole's node n a belief, from the quartiles of
// its draws at its parents' means. Its moments may not exist.
func (p *firstPass) drawChild(n int32) {
	const draws, quartiles = 128, 1.349
	scope := p.whole.Scope(n)
	var given [][]float64
	for _, parent := range scope[1:] {
		v := rank(p.vars, parent)
		values := p.in.Values[p.Offset[v]:]
		if !p.Observed[v] {
			values = p.known[v]
		}
		for d := range p.Dim(v) {
			given = append(given, slices.Repeat(values[d:d+1], draws))
		}
	}
	child := rank(p.vars, scope[0])
	dim := p.Dim(child)
	y, x := belief.NewBlock(dim, draws), make(moments, dim+dim*dim)
	p.whole.Factors[p.whole.Kind[n]].(factor.Conditional).Draw(y, given, vec.NewRand(0, 0))
	for d, column := range y {
		slices.Sort(column)
		sd := (column[3*draws/4] - column[draws/4]) / quartiles
		x[d], x[dim+d*dim+d] = column[draws/2], sd*sd
	}
	if sqrtinfo.Finite(x) {
		p.set(child, x)
	} else {
		p.guess(child)
	}
}

// assumeBelief makes site i's stand-in alone account for the variances that it
// last saw. That is too confident, but proper, and the next refit replaces it.
func (r *run) assumeBelief(i int32) {
	g := r.standIn(i, r.state)
	mean, cov := r.belief(i)
	copy(g.Centre, mean)
	clear(g.Shift)
	clear(g.Precision)
	for d := 0; d < len(cov); d += len(mean) + 1 {
		if cov[d] > 0 {
			g.Precision[d] = 1 / cov[d]
		}
	}
}

func (r *run) assumeBeliefs() {
	for i := range int32(len(r.sites)) {
		r.assumeBelief(i)
	}
}
