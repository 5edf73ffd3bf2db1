package model

import (
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// interpolate returns x % y, quickly if it only has %d of small numbers and %s of strings.
func interpolate(x, y starlark.Value) (starlark.Value, error) {
	format, quick := starlark.AsString(x)
	args, ok := y.(starlark.Tuple)
	if !ok {
		args = starlark.Tuple{y}
	}
	text := make([]byte, 0, 64)
	for i := 0; quick && i < len(args); i++ {
		before, after, _ := strings.Cut(format, "%")
		text = append(text, before...)
		switch arg := args[i].(type) {
		case starlark.Int:
			n, small := arg.Int64()
			format, quick = strings.CutPrefix(after, "d")
			text, quick = strconv.AppendInt(text, n, 10), quick && small
		case starlark.String:
			format, quick = strings.CutPrefix(after, "s")
			text = append(text, arg...)
		default:
			quick = false
		}
	}
	if quick && !strings.Contains(format, "%") {
		return starlark.String(append(text, format...)), nil
	}
	return starlark.Binary(syntax.PERCENT, x, y)
}
