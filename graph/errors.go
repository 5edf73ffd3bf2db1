package graph

import "github.com/loupe/loupe/internal/fault"

// The reasons for which a well-formed model has no trustworthy answer. Test for
// them with [errors.Is]. The message names the variable or factor, and a remedy.
var (
	// ErrContradiction: the factors and readings leave nothing possible.
	ErrContradiction = fault.ErrContradiction
	// ErrImproper: nothing gives some variable a scale, so its posterior has no finite integral.
	ErrImproper = fault.ErrImproper
	// ErrDegenerate: no method passed its test, or a factor is not defined where the posterior has mass.
	ErrDegenerate = fault.ErrDegenerate
	// ErrNotConverged: an iterative method ran out of steps. The last state comes with the error.
	ErrNotConverged = fault.ErrNotConverged
	// ErrTooLarge: the model is past a limit, or an exact answer is past the memory budget.
	ErrTooLarge = fault.ErrTooLarge
	// ErrUnsupported: no method, or not the one asked for, handles this model or question.
	ErrUnsupported = fault.ErrUnsupported
)
