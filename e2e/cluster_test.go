package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestClusterIsNoPartOfDeputysOwnProgram(t *testing.T) {
	t.Parallel()
	for program, linksTemporal := range map[string]bool{"deputy": false, "deputy-cluster": true} {
		imports, err := exec.Command("go", "list", "-deps", "../cmd/"+program).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, module := range []string{"go.temporal.io/", "google.golang.org/grpc", "google.golang.org/protobuf"} {
			if strings.Contains(string(imports), module) != linksTemporal {
				t.Errorf("%s: linking %s is %v", program, module, !linksTemporal)
			}
		}
	}
}
