package talos

import (
	"testing"

	"github.com/siderolabs/protoenc"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

func TestADiskHasItsFirmwareFromTalos114(t *testing.T) {
	older, err := protoenc.Marshal(&block.DiskSpec{DevPath: "/dev/sda", Size: 512, Rotational: true, Symlinks: []string{"/dev/disk/by-id/a"}})
	if err != nil {
		t.Fatal(err)
	}
	// This is field 19, with a text of two bytes.
	for want, more := range map[string]string{"": "", "2B": "\x9a\x01\x022B"} {
		disk, err := decodeDisk([]byte(string(older) + more))
		if err != nil || disk.Firmware != want || disk.Path != "/dev/sda" || len(disk.Symlinks) != 1 {
			t.Errorf("got %+v: %v", disk, err)
		}
	}
}
