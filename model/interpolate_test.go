package model

import (
	"fmt"
	"testing"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

func TestQuickFormattingAgreesWithStarlark(t *testing.T) {
	n, s := starlark.MakeInt(-12), starlark.String("a%d")
	values := []starlark.Value{n, s, n.Lsh(70), starlark.Float(1.5), starlark.Tuple{}, starlark.Tuple{n, s}, starlark.Tuple{s, n}, starlark.Tuple{n, n, n}}
	for _, format := range []starlark.String{"", "d", "%", "%d", "x[%d]", "%s", "%d%%", "%%d", "%d,%s.", "%s%d", "%d%d%d", "%x"} {
		for _, y := range values {
			if got, want := fmt.Sprint(interpolate(format, y)), fmt.Sprint(starlark.Binary(syntax.PERCENT, format, y)); got != want {
				t.Errorf("%s %% %s = %s, want %s", format, y, got, want)
			}
		}
	}
}
