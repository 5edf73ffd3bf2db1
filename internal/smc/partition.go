package smc

import "slices"

// Partition cuts a block of equally weighted points into groups that are each
// about Gaussian, at most 64 of them. It reorders the points so that each group
// is a run, and returns the groups' sizes.
func Partition(x [][]float64) (sizes []int) {
	f := fitter{dim: len(x), ones: slices.Repeat([]float64{1}, len(x[0]))}
	_, counts, _ := f.grow(x, maxDepth)
	for _, count := range counts {
		sizes = append(sizes, int(count))
	}
	return sizes
}
