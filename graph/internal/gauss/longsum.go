package gauss

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/loupe/loupe/belief"
	"github.com/loupe/loupe/factor"
	"github.com/loupe/loupe/graph/internal/problem"
	"github.com/loupe/loupe/internal/dense"
)

// A node N(Σ_j A_j·x_j; B, Cov) on n variables makes a clique of them all, which
// costs n³. With partial sums s_k = s_{k−1} + Σ_{j in link k} A_j·x_j as new
// variables it is a chain, which costs n. This is the "divorcing" of parents in
// a Bayesian network. Each link has unit Jacobian, so Z is unchanged.
const (
	longSum  = 128 // unobserved variables from which a node is cut
	linkSize = 16  // variables in a link
	// mostRows bounds the rows of long sums in which the average variable stands.
	// Their partial sums meet in its clique, so a dense regression is better left whole.
	mostRows = 8
)

// sums records the nodes of a part that were cut into chains. Variables and
// nodes keep their numbers, and the new ones follow. The nil sums has cut none.
type sums struct {
	whole  *problem.Graph
	chains map[int32]*chain // by node
	names  []int32          // by partial sum: the variable whose name it takes in errors
	graph  *problem.Graph
}

// A chain is the links of one node. That node is left on the last partial sum.
type chain struct {
	rows  int
	links [][]int // the node's coordinates in each link
	kind  int32   // of the first link's factor; the others follow, and then the node's own
}

// cutLongSums returns the part with its long sums as chains.
func cutLongSums(p *problem.Part) (*sums, *problem.Part) {
	long := longSums(p)
	if len(long) == 0 {
		return nil, p
	}
	s := &sums{whole: p.Graph, chains: map[int32]*chain{}}
	s.graph = &problem.Graph{
		Offset: slices.Clone(p.Offset), States: slices.Clone(p.States), Observed: slices.Clone(p.Observed),
		Factors: slices.Clone(p.Factors), Kind: slices.Clone(p.Kind), Start: []int32{0}, Labels: s,
	}
	g := s.graph
	scopes := make([][]int32, p.NumNodes())
	for n := range scopes {
		scopes[n] = p.Scope(int32(n))
	}
	for _, n := range long {
		links, last := s.cut(n)
		scopes[n] = []int32{last}
		scopes = append(scopes, links...)
	}
	for _, scope := range scopes {
		g.Edges = append(g.Edges, scope...)
		g.Start = append(g.Start, int32(len(g.Edges)))
	}
	return s, &problem.Part{
		Graph: g, Class: p.Class,
		Vars:  appendRange(slices.Clone(p.Vars), int32(p.NumVars()), int32(g.NumVars())),
		Nodes: appendRange(slices.Clone(p.Nodes), int32(p.NumNodes()), int32(g.NumNodes())),
	}
}

// longSums lists the nodes that are worth cutting.
func longSums(p *problem.Part) (long []int32) {
	rows := map[int32]int{} // by variable
	for _, n := range p.Nodes {
		if len(p.Scope(n)) < longSum {
			continue
		}
		f, linear := p.Factors[p.Kind[n]].(factor.Linear)
		free := unobserved(p.Graph, n)
		if !linear || len(free) < longSum || !isSum(f.Form(), p.Graph, n) {
			continue
		}
		long = append(long, n)
		for _, v := range free {
			rows[v] += len(f.Form().B)
		}
	}
	return slices.DeleteFunc(long, func(n int32) bool {
		free, total := unobserved(p.Graph, n), 0
		for _, v := range free {
			total += rows[v]
		}
		return total > mostRows*len(free)
	})
}

// isSum reports whether f has rows over node n's coordinates, and nothing else.
func isSum(f *belief.Form, g *problem.Graph, n int32) bool {
	coords := 0
	for _, v := range g.Scope(n) {
		coords += g.Dim(v)
	}
	return len(f.B) > 0 && len(f.A) == len(f.B)*coords && len(f.Tilt) == 0
}

func unobserved(g *problem.Graph, n int32) []int32 {
	return slices.DeleteFunc(slices.Clone(g.Scope(n)), func(v int32) bool { return g.Observed[v] })
}

// cut adds the partial sums and factors of node n, and returns the links' scopes and the last sum.
func (s *sums) cut(n int32) (scopes [][]int32, last int32) {
	type port struct {
		v     int32
		first int // coordinate
	}
	g, at := s.graph, 0
	var ports []port
	for _, v := range s.whole.Scope(n) {
		ports = append(ports, port{v, at})
		at += g.Dim(v)
	}
	// In the order of the variables, sums over the same ones run side by side.
	slices.SortStableFunc(ports, func(a, b port) int { return cmp.Compare(a.v, b.v) })

	form := s.whole.Factors[s.whole.Kind[n]].(factor.Linear).Form()
	c := &chain{rows: len(form.B), kind: int32(len(g.Factors))}
	for link := range slices.Chunk(ports, linkSize) {
		var scope []int32
		var coords []int
		for _, p := range link {
			scope = append(scope, p.v)
			for i := range g.Dim(p.v) {
				coords = append(coords, p.first+i)
			}
		}
		if len(scopes) > 0 {
			scope = append(scope, last)
		}
		last = s.addSum(c.rows, link[0].v)
		g.Kind = append(g.Kind, c.kind+int32(len(scopes)))
		scopes = append(scopes, append(scope, last))
		c.links = append(c.links, coords)
	}
	g.Kind[n] = c.kind + int32(len(scopes))
	g.Factors = append(g.Factors, c.factors(form)...)
	s.chains[n] = c
	return scopes, last
}

func (s *sums) addSum(dim int, namesake int32) int32 {
	g := s.graph
	v := int32(g.NumVars())
	g.Offset = append(g.Offset, g.Offset[v]+int32(dim))
	g.States = append(g.States, 0)
	g.Observed = append(g.Observed, false)
	s.names = append(s.names, namesake)
	return v
}

// factors returns each link's constraint, and then f on the last partial sum.
func (c *chain) factors(f *belief.Form) (factors []factor.Factor) {
	r := c.rows
	stride := len(f.A) / r
	for k, coords := range c.links {
		dim := len(coords) + r*min(k+1, 2)
		a := make([]float64, r*dim)
		for i := range r {
			row := a[i*dim:][:dim]
			for j, at := range coords {
				row[j] = -f.A[i*stride+at]
			}
			row[len(coords)+i] = -1 // s_{k−1}, unless this is the first link and s_k stands here
			row[dim-r+i] = 1
		}
		factors = append(factors, piece{&belief.Form{Dim: dim, A: a, B: make([]float64, r), Cov: make([]float64, r*r)}})
	}
	return append(factors, piece{&belief.Form{Dim: r, A: dense.Identity(r), B: f.B, Cov: f.Cov, LogScale: f.LogScale}})
}

// A piece is a factor of a chain.
type piece struct{ form *belief.Form }

func (p piece) Ports() []factor.Port { return []factor.Port{factor.Real("x", p.form.Dim)} }
func (p piece) Form() *belief.Form   { return p.form }
func (piece) Name() string           { return "sum" }

func (s *sums) VarName(v int32) string {
	if int(v) >= s.whole.NumVars() {
		v = s.names[int(v)-s.whole.NumVars()]
	}
	return s.whole.VarName(v)
}

func (*sums) StateNames(int32) []string { return nil }

// inputs returns a run's inputs with the chains' factors.
func (s *sums) inputs(in *problem.Inputs) (*problem.Inputs, error) {
	if s == nil {
		return in, nil
	}
	own := *in
	own.Factors = slices.Concat(in.Factors, s.graph.Factors[len(in.Factors):])
	own.Changed = slices.Clone(in.Changed)
	changed := make([]bool, len(in.Factors))
	for _, kind := range in.Changed {
		changed[kind] = true
	}
	for _, n := range slices.Sorted(maps.Keys(s.chains)) {
		c, kind := s.chains[n], s.whole.Kind[n]
		if !changed[kind] {
			continue
		}
		form := in.Factors[kind].(factor.Linear).Form()
		if len(form.B) != c.rows || !isSum(form, s.whole, n) {
			return nil, s.whole.Blame(n, errors.New("its form has another shape than when it was planned: plan again"))
		}
		pieces := c.factors(form)
		copy(own.Factors[c.kind:], pieces)
		own.Changed = appendRange(own.Changed, c.kind, c.kind+int32(len(pieces)))
	}
	return &own, nil
}

// cutScope returns the unobserved ports that node n had, if it was cut.
func (s *sums) cutScope(n int32) []int32 {
	if s == nil || s.chains[n] == nil {
		return nil
	}
	return unobserved(s.whole, n)
}
