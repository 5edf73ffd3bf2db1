package model

import (
	"errors"
	"strings"
	"testing"
)

func TestNestedLoopsRefuseAtOnceOnlyIfTheyMust(t *testing.T) {
	for source, refused := range map[string]bool{
		"for i in range(100000):\n for j in range(100000):\n  flat('x[%d,%d]' % (i, j))":         true,
		"n = 1000\nfor i in [0] * n:\n for j in range(n):\n  for k in range(1, n):\n   pass":     true,
		"for i in range(100000):\n for j in range(100000):\n  break":                             false,
		"n = 100000\nfor i in range(n):\n for j in range(n):\n  pass\n n = 0":                    false,
		"def f():\n for i in range(100000):\n  for j in range(100000):\n   return\nf()":          false,
		"for i in range(100000):\n if i == 0:\n  for j in range(100000):\n   pass":               false,
		"for n in [100000] + [0] * 100000:\n for j in range(n):\n  pass":                         false,
		"for i, c in enumerate('ab'.elems()):\n for j in range(2):\n  flat('%s[%d]' % (c, j))\n": false,
	} {
		_, err := Load(t.Context(), writeFile(t, "m.star", source+"\nflat('last')"), Options{})
		if (err != nil) != refused || refused && (!errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "nested loops")) {
			t.Errorf("%s\ngot %v", source, err)
		}
	}
}
