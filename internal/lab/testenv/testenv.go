// Package testenv finds what tests need from their surroundings.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Require skips the test unless the programs are on PATH. Under make test, which
// has fetched them, a missing one fails it.
func Require(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err == nil {
			continue
		} else if os.Getenv("TALWARD_REQUIRE_PROGRAMS") != "" {
			t.Fatal(err)
		}
		t.Skipf("%s is not on PATH; make test fetches it", program)
	}
}

// Shared returns a path in the folder of third-party reference files, or skips the test.
func Shared(t testing.TB, path string) string {
	t.Helper()
	root := os.Getenv("TALWARD_SHARED")
	if root == "" {
		t.Skip("TALWARD_SHARED does not name the folder of reference files")
	}
	return filepath.Join(root, path)
}

// Subnet reserves a loopback /24 for the test, and returns it as "127.x.y.".
func Subnet(t testing.TB) string {
	t.Helper()
	for range 100 {
		prefix := fmt.Sprintf("127.%d.%d.", 100+rand.IntN(100), rand.IntN(256))
		// The socket keeps other test processes out.
		if claim, err := new(net.ListenConfig).Listen(t.Context(), "tcp", prefix+"254:9999"); err == nil {
			t.Cleanup(func() { _ = claim.Close() })
			return prefix
		}
	}
	const reason = "this system does not route all of 127.0.0.0/8 to itself"
	if os.Getenv("TALWARD_REQUIRE_PROGRAMS") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
	return ""
}

// WriteFiles writes files, given by relative path, under a folder.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
