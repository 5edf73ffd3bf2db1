// Package rapidenv hides the RAPID_ variables from the command. They are meant
// for the user's own tests, but rapid reads them as it starts, and panics at a
// bad one. Packages start in the order of their paths, so this one comes before it.
package rapidenv

import (
	"os"
	"strings"
)

func init() {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "RAPID_") {
			_ = os.Unsetenv(name) // the name is valid
		}
	}
}
