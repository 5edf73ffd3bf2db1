// Package addrspace lets the command live within "ulimit -v". The Go runtime
// cannot recover from a failed allocation, so limits must be set beforehand.
package addrspace

import (
	"errors"
	"io"
	"log"
)

// ErrExhausted says that a contained program ran out of address space.
var ErrExhausted = errors.New(`the run needs more memory than "ulimit -v" allows: make the input smaller, or raise that limit`)

// Starlark reserves address space as it starts, and logs a harmless complaint
// if it cannot. Packages start in the order of their paths, so this one is first.
// The command has no other use for the log.
func init() { log.SetOutput(io.Discard) }
