package tape

import "sync"

var idleGraphs = sync.Pool{New: func() any { return New() }}

// Borrow is like [New], for a graph that will be released. Most formulas are so
// small that growing a graph would be most of their cost.
func Borrow() *Graph { return idleGraphs.Get().(*Graph) }

// Release ends the use of g. The programs that it compiled stay valid.
func (g *Graph) Release() {
	const worthKeeping = 1 << 10 // a larger table is slow to clear for each small formula
	for _, f := range g.funcs {
		if f.graph == g {
			f.graph = nil
		}
	}
	if max(len(g.table), len(g.nodes)) <= worthKeeping {
		clear(g.table)
		*g = Graph{nodes: g.nodes[:One+1], lists: g.lists[:0], table: g.table, expander: g.expander}
		idleGraphs.Put(g)
	}
}
