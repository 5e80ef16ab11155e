//go:build !linux

package stories

import "testing"

func qemuMachines(t *testing.T) provider {
	t.Fatal("real machines need Linux")
	return nil
}
