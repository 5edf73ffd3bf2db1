package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
)

func init() {
	register("internal/tape", "kernels",
		func(t *Target) { sumOfProducts(t, "sumNarrow", 4) },
		func(t *Target) { sumOfProducts(t, "sumWide", 32) },
		func(t *Target) { mapKernel(t, "invert", "1/x", 2, func(x Vec) Vec { return t.Div(t.Const(1), x) }) })
}

// sumOfProducts emits the inner loop of a tape, on rows of so many points.
func sumOfProducts(t *Target, name string, points int) {
	t.Func(name, "func(dst, memory []float64, products []struct{k float64; a, b int32}, counts []int32)",
		"fills the rows of dst in turn, each with the sum of its count of products, which is positive.")
	if points < t.Lanes() {
		half := *t
		half.AVX512 = false
		t = &half
	}
	dst, memory, product, counts, rows := t.Base("dst"), t.Base("memory"), t.Base("products"), t.Base("counts"), t.Len("counts")
	rowBytes := points * t.Size
	shift := operand.U8(bits.TrailingZeros(uint(rowBytes)))
	nextRow, nextProduct, done := t.NewLabel("row"), t.NewLabel("product"), t.NewLabel("done")
	count, a, b := t.GP64(), t.GP64(), t.GP64()
	t.TESTQ(rows, rows)
	t.JZ(done)

	t.Label(string(nextRow))
	t.MOVL(Mem{Base: counts}, count.As32())
	sums := t.Zeros(points / t.Lanes())

	t.Label(string(nextProduct))
	t.MOVL(Mem{Base: product, Disp: 8}, a.As32())
	t.MOVL(Mem{Base: product, Disp: 12}, b.As32())
	t.SHLQ(shift, a)
	t.SHLQ(shift, b)
	k := t.Broadcast(Mem{Base: product})
	for i, sum := range sums {
		// An addition waits less for the last one than a fused multiply-add would.
		x := t.Mul(k, Mem{Base: memory, Index: a, Scale: 1, Disp: i * t.Width()})
		t.AddTo(sum, t.Mul(x, Mem{Base: memory, Index: b, Scale: 1, Disp: i * t.Width()}))
	}
	t.PREFETCHT0(Mem{Base: product, Disp: 1024})
	t.ADDQ(operand.I8(16), product)
	t.DECQ(count)
	t.JNZ(nextProduct)

	for i, sum := range sums {
		t.Move(Mem{Base: dst, Disp: i * t.Width()}, sum)
	}
	t.ADDQ(operand.I32(rowBytes), dst)
	t.ADDQ(operand.I8(4), counts)
	t.DECQ(rows)
	t.JNZ(nextRow)
	t.Label(string(done))
	t.Return()
}
