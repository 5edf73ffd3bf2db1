//go:build !linux

package addrspace

import "context"

// Contain returns main's exit status.
func Contain(_ context.Context, main func() int) (int, error) { return main(), nil }
