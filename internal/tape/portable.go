package tape

// The portable twins of the generated kernels.

func sumNarrowGo(dst, memory []float64, products []product, counts []int32) {
	sumLanes(dst, memory, products, counts, Narrow)
}

func sumWideGo(dst, memory []float64, products []product, counts []int32) {
	sumLanes(dst, memory, products, counts, Wide)
}

// sumLanes is [Machine.sum], four points at a time.
func sumLanes(dst, memory []float64, products []product, counts []int32, width int) {
	for i, count := range counts {
		for lane := 0; lane < width; lane += 4 {
			var s0, s1, s2, s3 float64
			for _, t := range products[:count] {
				a, b := (*[4]float64)(memory[int(t.a)*width+lane:]), (*[4]float64)(memory[int(t.b)*width+lane:])
				s0 += t.k * a[0] * b[0]
				s1 += t.k * a[1] * b[1]
				s2 += t.k * a[2] * b[2]
				s3 += t.k * a[3] * b[3]
			}
			*(*[4]float64)(dst[i*width+lane:]) = [4]float64{s0, s1, s2, s3}
		}
		products = products[count:]
	}
}

// sumSingle is [Machine.sum] for one point.
func sumSingle(dst, memory []float64, products []product, counts []int32) {
	for i, count := range counts {
		var sum float64
		for _, t := range products[:count] {
			sum += t.k * memory[t.a] * memory[t.b]
		}
		dst[i], products = sum, products[count:]
	}
}

func invertGo(dst, x []float64) {
	for i, v := range x {
		dst[i] = 1 / v
	}
}
