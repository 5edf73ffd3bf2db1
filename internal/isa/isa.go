// Package isa chooses, at run time, which instruction set the kernels use.
//
// A kernel's wrapper switches on [Current]. The choice is the widest level the
// processor has: GODEBUG=cpu.avx512f=off lowers it to AVX2, adding cpu.avx2=off
// lowers it to portable Go, and the build tag purego leaves the assembly out.
package isa

// A Level is an instruction set. Each includes those before it.
type Level uint8

// The levels.
const (
	Portable Level = iota // plain Go
	AVX2                  // with FMA, BMI2 and POPCNT
	AVX512                // F, DQ, BW and VL
)

func (l Level) String() string { return [...]string{"portable", "avx2", "avx512"}[l] }

var current = detect()

// Current returns the level in use.
func Current() Level { return current }

// Each runs body as a subtest or sub-benchmark at every level that the
// processor has. It changes [Current] for the whole process, so it must not
// overlap a parallel test.
func Each[T interface{ Run(string, func(T)) bool }](t T, body func(T)) {
	defer func(l Level) { current = l }(current)
	for l := range detect() + 1 {
		current = l
		t.Run(l.String(), body)
	}
}

// The kernels of every package come from one generator.
//go:generate go run -C ../asmgen .
