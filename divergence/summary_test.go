package divergence

import (
	"strings"
	"testing"

	"github.com/loupe/loupe/vec"
)

// With log w ~ N(m, ¼), log Z is m + ⅛ for draws from q, and m − ⅛ for draws from p.
func TestAGivenLogZMustFitTheWeights(t *testing.T) {
	logW := make([]float64, 2000)
	vec.NewRand(1, 0).Normal(logW)
	vec.Affine(logW, 0.5, logW, -3)
	for from, logZ := range map[Side]float64{FromQ: -3 + 0.125, FromP: -3 - 0.125} {
		for _, off := range []float64{0, -0.2, 0.2, 3} {
			s := must(Summarise(logW, from, KnownLogZ(logZ+off)))
			contradicted := strings.Contains(strings.Join(s.Warnings, ""), "contradict")
			if s.Reliable != (off == 0) || contradicted != (off != 0) {
				t.Errorf("side %v, log Z off by %v: reliable %v, warnings %q", from, off, s.Reliable, s.Warnings)
			}
		}
	}
}
