package machineconfig

import (
	"fmt"
	"slices"
	"testing"
)

func TestMountsAndVolumesThatAreLockedToState(t *testing.T) {
	text := "version: v1alpha1\nmachine: {disks: [{device: /dev/sdb, partitions: [{mountpoint: /var/lib/old/}]}]}\n"
	for name, rest := range map[string]string{
		"locked": "encryption: {provider: luks2, keys: [{slot: 0, tpm: {}, lockToState: true}]}",
		"spare":  "encryption: {provider: luks2, keys: [{slot: 0, tpm: {}, lockToState: true}, {slot: 1, nodeID: {}}]}",
		"folder": "volumeType: directory",
	} {
		text += fmt.Sprintf("---\n{apiVersion: v1alpha1, kind: UserVolumeConfig, name: %s, %s}\n", name, rest)
	}
	config, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(config.VolumeKeys()); got != "map[u-locked:[{tpm true}] u-spare:[{tpm true} {nodeID false}]]" {
		t.Errorf("the keys are %s", got)
	}
	if got := fmt.Sprint(slices.Sorted(slices.Values(config.Mounts()))); got != "[/var/lib/old /var/mnt/locked /var/mnt/spare]" {
		t.Errorf("%s are mounted", got)
	}
}
