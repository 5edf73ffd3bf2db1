//go:build linux && !race

package main

import (
	"os"
	"os/exec"
	"testing"
)

// Under a limit, the test's own program stands in for the command.
func TestAFailedAllocationIsARefusal(t *testing.T) {
	const variable = "LOUPE_TEST_SCRIPT"
	script := os.Getenv(variable)
	if script != "" {
		os.Exit(withinMemory(t.Context(), func() int { return run(t.Context(), []string{"infer", script}, os.Stdout, os.Stderr) }))
	}
	for _, c := range []struct {
		source, want string
		status       int
	}{
		{`normal("x", 3, sd=1)`, "Exact", exitAnswer},
		{`normal(`, "m.star:1", exitBadInput},
		{`("a" * 1000000).replace("a", "b" * 1000000)`, "too large", exitNoAnswer},
		{`("a" * 1000000).join(["b"] * 1000000)`, "too large", exitNoAnswer},
	} {
		command := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -v 2097152 && exec "$@"`, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), variable+"="+file(t, "m.star", c.source))
		out, err := command.CombinedOutput()
		if command.ProcessState.ExitCode() != c.status {
			t.Errorf("%s: got %v, want status %d\n%.1000s", c.source, err, c.status, out)
		}
		contains(t, string(out), c.want)
	}
}
