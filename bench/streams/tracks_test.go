package main

import "testing"

func TestTracksMatchTheGrid(t *testing.T) {
	for _, k := range tracks() {
		k.cell *= 2
		for _, dim := range quickDims[k.name] {
			wrong, err := k.try(dim, 1)
			if len(wrong) > 0 || err != nil {
				t.Errorf("%s, in %d dimensions: %q, %v", k.name, dim, wrong, err)
			}
		}
	}
}

// quickDims picks the runs that take a fraction of a second.
var quickDims = map[string][]int{
	"sharp readings":                           {1},
	"an outlier of 20 deviations":              {1, 5},
	"a heavy-tailed sensor, and wild readings": {5},
	"a curved step, and a squared reading":     {5},
	"counts of a static rate":                  {5},
}
