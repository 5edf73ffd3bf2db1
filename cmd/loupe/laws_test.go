package main

import (
	"os"
	"os/exec"
	"testing"
)

// The test's own program starts its packages as the command does.
func TestABadRapidVariableDoesNotStopTheCommandStarting(t *testing.T) {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestHelpAndVersion$")
	command.Env = append(os.Environ(), "RAPID_CHECKS=many")
	out, err := command.CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%.1000s", err, out)
	}
}
